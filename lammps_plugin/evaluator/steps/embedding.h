// The embed step, from a block's branches to its units, and back. See mbpot/basis/embedding.py.
#pragma once

template <class Real>
class Units {
  using Lanes = typename Simd<Real>::Lanes;

 public:
  explicit Units(const Plan &plan)
      : own_(plan.embedding),
        elements_(plan.element_count()),
        weights_(rounded<Real>(own_.weights)),
        biases_(rounded<Real>(own_.biases)),
        rests_(rounded<Real>(own_.rests)) {}

  // Set the inputs, the units and their slopes.
  void embed(typename Simd<Real>::Centre centre, Lanes *values) const {
    const int count = own_.inputs.size();
    Lanes *inputs = values + own_.first_input;
    for_each_input([&](int f, const Input &input, auto known) INLINE_BODY {
      constexpr int width = known;
      Lanes total = values[input.left] * values[input.right];
      FOR_UNROLLED (int m = 1; m < width; ++m)
        total += values[input.left + m] * values[input.right + m];
      inputs[f] = total;
    });
    const auto of_unit = [&](const std::vector<Real> &table, int unit) INLINE_BODY {
      return Simd<Real>::by_centre(centre, &table[unit * elements_], 1, elements_);
    };
    const Real *weight = weights_.data();
    for (int first = 0; first < own_.biases.rows; first += UNIT_TILE) {
      Lanes x[UNIT_TILE];
      FOR_UNROLLED (int h = 0; h < UNIT_TILE; ++h) x[h] = Lanes{} + of_unit(biases_, first + h);
      for (int f = 0; f < count; ++f, weight += UNIT_TILE)
        FOR_UNROLLED (int h = 0; h < UNIT_TILE; ++h) x[h] += weight[h] * inputs[f];
      FOR_UNROLLED (int h = 0; h < UNIT_TILE; ++h) {
        const Lanes root = Simd<Real>::root(x[h] * x[h] + Real(1));
        const Lanes bent = Real(0.5) * (x[h] + root);
        values[own_.first_unit + first + h] = bent - of_unit(rests_, first + h);
        values[own_.first_slope + first + h] = bent / root;
      }
    }
  }

  // Add the units' adjoints to the branches'.
  void pull(const Lanes *values, Lanes *adjoints) const {
    const int count = own_.inputs.size();
    Lanes *pulls = adjoints + own_.first_input;
    const Real *weight = weights_.data();
    for (int first = 0; first < own_.biases.rows; first += UNIT_TILE) {
      Lanes x[UNIT_TILE];
      FOR_UNROLLED (int h = 0; h < UNIT_TILE; ++h)
        x[h] = adjoints[own_.first_unit + first + h] * values[own_.first_slope + first + h];
      for (int f = 0; f < count; ++f, weight += UNIT_TILE) {
        Lanes total = first ? pulls[f] : Lanes{};
        FOR_UNROLLED (int h = 0; h < UNIT_TILE; ++h) total += weight[h] * x[h];
        pulls[f] = total;
      }
    }
    for_each_input([&](int f, const Input &input, auto known) INLINE_BODY {
      constexpr int width = known;
      const Lanes pull = pulls[f];
      FOR_UNROLLED (int m = 0; m < width; ++m) {
        adjoints[input.left + m] += pull * values[input.right + m];
        adjoints[input.right + m] += pull * values[input.left + m];
      }
    });
  }

 private:
  const Embedding &own_;
  const int elements_;
  const std::vector<Real> weights_, biases_, rests_;

  // Inputs of one width follow each other, so that one choice of the width serves many.
  template <class Body>
  INLINE void for_each_input(Body &&body) const {
    const Input *inputs = own_.inputs.data();
    for (int f = 0, count = own_.inputs.size(); f < count;)
      with_width(inputs[f].width, [&](auto width) INLINE_BODY {
        for (; f < count && inputs[f].width == width; ++f) body(f, inputs[f], width);
      });
  }
};
