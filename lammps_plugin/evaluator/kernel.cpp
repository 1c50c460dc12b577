// The vector kernel: it runs a plan on blocks of atoms, one atom to a lane.
// The steps are those of mbpot/model/plan.py, and the passes those of mbpot/engine/passes.py.

#include "kernel.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <type_traits>
#include <utility>
#include <vector>

// The instruction set is switched on below the standard headers, not by a compiler flag.
// Otherwise the linker could keep an AVX-512 copy of a standard function for all to use.
#if defined(MBSG_AVX512)
#define TARGET "avx512f,avx512dq,avx512vl,avx2,fma,popcnt"
#define NEW_KERNEL new_avx512_kernel
#define VECTOR_BYTES 64
#elif defined(MBSG_AVX2)
#define TARGET "avx2,fma,popcnt"
#define NEW_KERNEL new_avx2_kernel
#define VECTOR_BYTES 32
#else
#define NEW_KERNEL new_generic_kernel
#define VECTOR_BYTES 16
#endif

#ifdef TARGET
#include <immintrin.h>
#define PRAGMA(text) _Pragma(#text)
#ifdef __clang__
#define USE_TARGET(set) \
  PRAGMA(clang attribute push(__attribute__((target(set))), apply_to = function))
#else
#define USE_TARGET(set) PRAGMA(GCC target(set))
#endif
USE_TARGET(TARGET)
#endif

namespace mbsg {
namespace {

constexpr int REGISTERS = VECTOR_BYTES == 64 ? 32 : 16;

// Each part builds on those above it.
// clang-format off
#include "lanes.h"
#include "memory.h"
#include "slots.h"
#include "bonds.h"
#include "branches.h"
#include "scatter.h"
#include "grades.h"
#include "finder.h"
#include "bodies.h"
// clang-format on

template <class Real>
class VectorKernel final : public Kernel {
  using Lanes = typename Simd<Real>::Lanes;
  static constexpr int LANES = Simd<Real>::LANES;

 public:
  explicit VectorKernel(const Plan &plan) : plan_(plan), branches_(plan), bodies_(plan) {
    for (const Sweep &sweep : plan.sweeps)
      (sweep.is_sent ? sent_ : local_).emplace_back(plan, sweep);
    values_.resize(2 * std::size_t(plan.size) * LANES);
  }

  int lanes() const override { return LANES; }

  void reserve(int neighbours) override {
    for (Slots<Real> &slots : local_) slots.reserve(neighbours);
    for (Slots<Real> &slots : sent_) slots.reserve(neighbours);
    bodies_.reserve(neighbours);
  }

  void send(const System &system, Blocks blocks, double *sent) override {
    for (int b = blocks.first; b < blocks.stop; ++b) {
      const int *atoms = blocks.atoms + std::ptrdiff_t(b) * LANES;
      expand(sent_, system, atoms, nullptr);
      for (Slots<Real> &slots : sent_) Bonds<Real>::sum(slots, values());
      for (int lane = 0; lane < LANES && atoms[lane] != NO_ATOM; ++lane)
        for (int k = 0; k < plan_.sent; ++k)
          sent[std::ptrdiff_t(atoms[lane]) * plan_.sent + k] = values()[k][lane];
    }
  }

  void evaluate(const System &system, Blocks blocks, const double *sent, Tally &tally) override {
    for (int b = blocks.first; b < blocks.stop; ++b) {
      const int *atoms = blocks.atoms + std::ptrdiff_t(b) * LANES,
                centre = system.element(atoms[0]);
      Lanes energy = expand(local_, system, atoms, &tally), scale{};
      for (Slots<Real> &slots : local_) {
        if (slots.sweep.has_hops) slots.fetch(sent);
        Bonds<Real>::sum(slots, values());
      }
      values()[0] = Simd<Real>::splat(1);
      branches_.template contract<true>(plan_.forward, values());
      if (!plan_.bodies.kinds.empty()) energy += bodies_.evaluate(system, atoms, tally);
      if (tally.grades)
        grade<Real>(plan_, centre, values(), atoms, bodies_.projections(), tally.grades);
      energy += branches_.dot(centre, values());
      branches_.template contract<false>(plan_.reverse, values());

      const double one_body = tally.with_one_body ? plan_.one_body[0][centre] : 0;
      for (int lane = 0; lane < LANES && atoms[lane] != NO_ATOM; ++lane) {
        const int i = atoms[lane];
        const double factor = system.scale_of_type[system.types[i]],
                     own = factor * (one_body + energy[lane]);
        const double *x = system.positions + 3 * std::ptrdiff_t(i);
        scale[lane] = factor, tally.energy += own;
        if (tally.atom_energies) tally.atom_energies[i] += own;
        if (!std::isfinite(own + x[0] + x[1] + x[2])) tally.non_finite = i;
      }
      for (Slots<Real> &slots : local_) {
        Bonds<Real>::pull(slots, values() + plan_.size);
        Scatter<Real>::forces(slots, atoms, scale, tally);
        if (slots.sweep.has_hops) Scatter<Real>::far_adjoints(slots, scale, tally);
      }
    }
  }

  void receive(const System &system, Blocks blocks, const double *returned, Tally &tally) override {
    const int moments = tally.moments();
    for (int b = blocks.first; b < blocks.stop; ++b) {
      const int *atoms = blocks.atoms + std::ptrdiff_t(b) * LANES;
      for (int moment = 0; moment < moments; ++moment) {
        for (int lane = 0; lane < LANES; ++lane) {
          const double *row =
              returned + (std::ptrdiff_t(std::max(atoms[lane], 0)) * moments + moment) * plan_.sent;
          for (int k = 0; k < plan_.sent; ++k) values()[k][lane] = row[k];
        }
        expand(sent_, system, atoms, nullptr);
        for (Slots<Real> &slots : sent_) {
          Bonds<Real>::pull(slots, values());
          if (moment == 0)
            Scatter<Real>::forces(slots, atoms, Simd<Real>::splat(1), tally);
          else
            Scatter<Real>::centroid_shift(slots, atoms, moment - 1, tally);
        }
      }
    }
  }

 private:
  const Plan &plan_;
  const Branches<Real> branches_;
  Bodies<Real> bodies_;
  std::vector<Slots<Real>> local_, sent_;
  Buffer<Real> values_;  // the plan's values, then their adjoints

  INLINE Lanes *values() { return reinterpret_cast<Lanes *>(values_.data()); }

  // Each sweep picks its neighbours from those of the one before. The first carries the core.
  static Lanes expand(std::vector<Slots<Real>> &sweeps, const System &system, const int *atoms,
                      Tally *tally) {
    Lanes energy{};
    for (std::size_t w = 0; w < sweeps.size(); ++w)
      sweeps[w].expand(system, atoms, w ? &sweeps[w - 1] : nullptr, w ? nullptr : tally, energy);
    return energy;
  }
};

}  // namespace

Kernel *NEW_KERNEL(const Plan &plan, bool mixed) {
  if (mixed) return new VectorKernel<float>(plan);
  return new VectorKernel<double>(plan);
}

}  // namespace mbsg

#if defined(TARGET) && defined(__clang__)
#pragma clang attribute pop
#endif
