// The extrapolation grade, from a block's values. Part of kernel.cpp.
// gamma = |offset of the element + Σ_f function f · row f of the sketch| / norm of the element.
// `of_bodies` holds that sum over the `distances` functions.
#pragma once

template <class Real>
void grade(const Plan &plan, int centre, const typename Simd<Real>::Lanes *values, const int *atoms,
           const typename Simd<Real>::Lanes *of_bodies, double *grades) {
  using Lanes = typename Simd<Real>::Lanes;
  const int probes = plan.sketch.columns;
  Lanes totals[MAX_PROBES];
  for (int k = 0; k < probes; ++k)
    totals[k] = Simd<Real>::splat(plan.sketch[centre][k]) + of_bodies[k];
  int row = plan.element_count();
  for (const Function &function : plan.functions) {
    const double *sketch = plan.sketch[row++];
    Lanes value{};
    for (int m = 0; m < function.width; ++m)
      value += values[function.left + m] * values[function.right + m];
    value *= Real(plan.weights[function.weighting][centre]);
    for (int k = 0; k < probes; ++k) totals[k] += Real(sketch[k]) * value;
  }
  for (int lane = 0; lane < Simd<Real>::LANES && atoms[lane] != NO_ATOM; ++lane) {
    double squares = 0;
    for (int k = 0; k < probes; ++k) squares += double(totals[k][lane]) * totals[k][lane];
    grades[atoms[lane]] = std::sqrt(squares) / plan.norms[0][centre];
  }
}
