// The contract and dot steps, which see only a block's values. Part of kernel.cpp.
#pragma once

template <class Real>
class Branches {
  using Lanes = typename Simd<Real>::Lanes;

 public:
  explicit Branches(const Plan &plan) : plan_(plan) {
    for (const Entry &entry : plan.entries)
      entries_.push_back(
          {unsigned(entry.a) * VECTOR_BYTES, unsigned(entry.b) * VECTOR_BYTES, Real(entry.factor)});
    for (int z = 0; z < plan.element_count(); ++z)
      for (std::size_t s = 0; s < plan.sources.size(); ++s)
        amplitudes_.push_back(plan.amplitudes[s][z]);
  }

  // target[M] = Σ factor · left[a] · right[b], added to what is there unless `Fresh`.
  template <bool Fresh>
  void contract(const std::vector<Target> &targets, Lanes *values) const {
    for (const Target &target : targets)
      with_width(target.width, [&](auto known) __attribute__((always_inline)) {
        constexpr int width = known;
        Lanes totals[width];
        FOR_UNROLLED (int m = 0; m < width; ++m)
          totals[m] = Fresh ? Lanes{} : values[target.offset + m];
        for (int s = target.terms.first; s < target.terms.stop; ++s) {
          const Step &step = plan_.steps[s];
          const Lanes *left = values + step.left, *right = values + step.right;
          const Term *stop = entries_.data() + step.entries.stop;
          for (const Term *round = entries_.data() + step.entries.first; round < stop;
               round += width)
            FOR_UNROLLED (int m = 0; m < width; ++m)
              totals[m] += round[m].factor * at(left, round[m].a) * at(right, round[m].b);
        }
        FOR_UNROLLED (int m = 0; m < width; ++m) values[target.offset + m] = totals[m];
      });
  }

  // Start every adjoint from the dot products that its branch takes part in, and from the wall.
  // Return the energy.
  Lanes dot(int centre, Lanes *values) const {
    const Real *amplitudes = amplitudes_.data() + centre * plan_.sources.size();
    const int *sources = plan_.sources.data();
    Lanes energy{};
    for (const Target &target : plan_.dots)
      with_width(target.width, [&](auto known) __attribute__((always_inline)) {
        constexpr int width = known;
        Lanes totals[width] = {}, own{};
        for (int s = target.terms.first; s < target.terms.stop; ++s)
          FOR_UNROLLED (int m = 0; m < width; ++m)
            totals[m] += amplitudes[s] * values[sources[s] + m];
        FOR_UNROLLED (int m = 0; m < width; ++m) {
          own += values[target.offset + m] * totals[m];
          values[plan_.size + target.offset + m] = totals[m];
        }
        energy += own;
      });
    energy *= Real(0.5);
    for (const Wall &wall : plan_.walls) {
      Lanes excess = values[wall.density] * Real(1 / wall.onset) - Real(1);
      excess = excess < Lanes{} ? Lanes{} : excess;
      const Lanes steepness = Real(wall.strength) * (excess * excess) * (excess * excess);
      energy += steepness * excess;
      values[plan_.size + wall.density] += steepness * Real(5 / wall.onset);
    }
    return energy;
  }

 private:
  struct Term {
    unsigned a, b;
    Real factor;
  };  // an Entry, with its offsets in bytes
  const Plan &plan_;
  std::vector<Term> entries_;
  std::vector<Real> amplitudes_;  // [centre element][source]

  static INLINE Lanes at(const Lanes *base, unsigned bytes) {
    return *reinterpret_cast<const Lanes *>(reinterpret_cast<const char *>(base) + bytes);
  }
};
