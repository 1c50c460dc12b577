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
#define VECTOR_REGISTERS 32
#elif defined(MBSG_AVX2)
#define TARGET "avx2,fma,popcnt"
#define NEW_KERNEL new_avx2_kernel
#define VECTOR_BYTES 32
#define VECTOR_REGISTERS 16
#elif defined(MBSG_NEON)
#include <arm_neon.h>
#define NEW_KERNEL new_neon_kernel
#define VECTOR_BYTES 16
#define VECTOR_REGISTERS 32
#else
#define NEW_KERNEL new_generic_kernel
#define VECTOR_BYTES 16
#define VECTOR_REGISTERS 16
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

constexpr int REGISTERS = VECTOR_REGISTERS;

// Each part builds on those above it. Those in steps/ serve every lane type.
// clang-format off
#include "steps/common.h"
#include "lanes.h"
#include "memory.h"
#include "steps/fields.h"
#include "cubics.h"
#include "steps/core.h"
#include "slots.h"
#include "steps/expand.h"
#include "steps/bonds.h"
#include "steps/branches.h"
#include "steps/embedding.h"
#include "steps/gradients.h"
#include "scatter.h"
#include "grades.h"
#include "steps/search.h"
#include "steps/body_steps.h"
#include "finder.h"
#include "bodies.h"
// clang-format on

// GCC does not always clear the upper halves of the registers when a pass returns, and LAMMPS's
// own loops then run at a third of their speed.
struct ClearsUpperHalves {
#ifdef TARGET
  ~ClearsUpperHalves() { _mm256_zeroupper(); }
#endif
};

template <class Real>
class VectorKernel final : public Kernel {
  using Lanes = typename Simd<Real>::Lanes;
  static constexpr int LANES = Simd<Real>::LANES;

 public:
  explicit VectorKernel(const Plan &plan)
      : plan_(plan),
        expander_(plan),
        bonds_(plan),
        branches_(plan),
        units_(plan),
        bodies_(plan),
        local_(plan, false),
        sent_(plan, true) {
    values_.resize(2 * std::size_t(plan.size) * LANES);
  }

  int lanes() const override { return LANES; }

  void reserve(int neighbours) override {
    local_.reserve(neighbours);
    sent_.reserve(neighbours);
    bodies_.reserve(neighbours);
  }

  void send(const System &system, Blocks blocks, double *sent) override {
    [[maybe_unused]] const ClearsUpperHalves at_the_end;
    for (int b = blocks.first; b < blocks.stop; ++b) {
      const int *atoms = blocks.atoms + std::ptrdiff_t(b) * LANES;
      expand(system, atoms, sent_, nullptr);
      bonds_.sum(sent_, values());
      for (int lane = 0; lane < LANES && atoms[lane] != NO_ATOM; ++lane)
        for (int k = 0; k < plan_.sent; ++k)
          sent[std::ptrdiff_t(atoms[lane]) * plan_.sent + k] = values()[k][lane];
    }
  }

  void evaluate(const System &system, Blocks blocks, const double *sent, Tally &tally) override {
    [[maybe_unused]] const ClearsUpperHalves at_the_end;
    for (int b = blocks.first; b < blocks.stop; ++b) {
      const int *atoms = blocks.atoms + std::ptrdiff_t(b) * LANES,
                centre = system.element(atoms[0]);
      Lanes energy = expand(system, atoms, local_, &tally), scale{};
      local_.fetch(sent);
      bonds_.sum(local_, values());
      values()[0] = Simd<Real>::splat(1);
      branches_.contract(plan_.forward, values(), true);
      units_.embed(centre, values());
      if (!plan_.bodies.kinds.empty()) energy += bodies_.evaluate(system, atoms, tally);
      if (tally.grades)
        grade<Real>(plan_, centre, values(), atoms, bodies_.projections(), tally.grades);
      energy += branches_.dot(centre, values());
      units_.pull(values(), values() + plan_.size);
      branches_.contract(plan_.reverse, values(), false);

      const double one_body = tally.with_one_body ? plan_.one_body[0][centre] : 0;
      for (int lane = 0; lane < LANES && atoms[lane] != NO_ATOM; ++lane) {
        const int i = atoms[lane];
        const double factor = system.scale_of_type[system.types[i]],
                     own = factor * (one_body + energy[lane]);
        const double *x = system.sites[i].data;
        scale[lane] = factor, tally.energy += own;
        if (tally.atom_energies) tally.atom_energies[i] += own;
        if (!std::isfinite(own + x[0] + x[1] + x[2])) tally.non_finite = i;
      }
      bonds_.pull(local_, values() + plan_.size);
      Scatter<Real>::forces(local_, atoms, scale, tally);
      Scatter<Real>::far_adjoints(local_, scale, tally);
    }
  }

  void receive(const System &system, Blocks blocks, const double *returned, Tally &tally) override {
    [[maybe_unused]] const ClearsUpperHalves at_the_end;
    const int moments = tally.moments();
    for (int b = blocks.first; b < blocks.stop; ++b) {
      const int *atoms = blocks.atoms + std::ptrdiff_t(b) * LANES;
      for (int moment = 0; moment < moments; ++moment) {
        for (int lane = 0; lane < LANES; ++lane) {
          const double *row =
              returned + (std::ptrdiff_t(std::max(atoms[lane], 0)) * moments + moment) * plan_.sent;
          for (int k = 0; k < plan_.sent; ++k) values()[k][lane] = row[k];
        }
        expand(system, atoms, sent_, nullptr);
        bonds_.pull(sent_, values());
        if (moment == 0)
          Scatter<Real>::forces(sent_, atoms, Simd<Real>::splat(1), tally);
        else
          Scatter<Real>::centroid_shift(sent_, atoms, moment - 1, tally);
      }
    }
  }

 private:
  const Plan &plan_;
  const Expander<Real> expander_;
  const Bonds<Real> bonds_;
  const Branches<Real> branches_;
  const Units<Real> units_;
  Bodies<Real> bodies_;
  Slots<Real> local_, sent_;
  Buffer<Real> values_;  // the plan's values, then their adjoints

  INLINE Lanes *values() { return reinterpret_cast<Lanes *>(values_.data()); }

  // Fill a block's slots. With a `tally`, the core's energy is returned.
  Lanes expand(const System &system, const int *atoms, Slots<Real> &slots, Tally *tally) const {
    slots.gather(system, atoms);
    const Lanes energy = slots.measure(system, atoms, tally);
    expander_.expand(slots, system.element(atoms[0]));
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
