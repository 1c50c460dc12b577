// The expand step: each slot's direction, radial channels and harmonics, and the core.
// Part of kernel.cpp.
#pragma once

constexpr double OVERLAP = 1e-4;  // Å; closer atoms have no direction between them

template <class Real>
std::vector<Real> rounded(const Table &table) {
  return std::vector<Real>(table.numbers.begin(), table.numbers.end());
}

template <class Real>
class Expander : Simd<Real> {
  using Simd<Real>::LANES, Simd<Real>::splat, Simd<Real>::root, Simd<Real>::by_element;
  using Lanes = typename Simd<Real>::Lanes;

 public:
  explicit Expander(const Plan &plan)
      : plan(plan),
        harmonics_(rounded<Real>(plan.harmonics)),
        polynomials_(rounded<Real>(plan.polynomials)),
        ranges_(rounded<Real>(plan.ranges)),
        weights_(rounded<Real>(plan.weights)) {}

  // Gather a block's neighbours and fill their slots.
  // With a `tally`, the core is added too: its force to RADIAL, and its energy is returned.
  Lanes expand(const System &system, const int *atoms, Slots<Real> &slots, Tally *tally) const {
    slots.gather(system, atoms);
    const int centre = system.element(atoms[0]), count = plan.element_count();
    Lanes closest = splat(FAR_AWAY), energy{};
    for (int s = 0; s < slots.used; ++s) {
      Lanes *slot = slots[s];
      const Lanes r =
          root(slot[U] * slot[U] + slot[U + 1] * slot[U + 1] + slot[U + 2] * slot[U + 2]);
      const Lanes inverse = Real(1) / r;
      for (int k = 0; k < 3; ++k) slot[U + k] *= inverse, slot[TORQUE + k] = Lanes{};
      slot[DISTANCE] = slot[RHO] = r, slot[INVERSE] = inverse;
      slot[RHO_SLOPE] = splat(1), slot[RADIAL] = Lanes{};
      closest = r < closest ? r : closest;
    }
    double core = 0;
    for (int z = 0; z < count; ++z) core = std::max(core, plan.cores[centre * count + z][0]);
    for (int lane = 0; lane < LANES; ++lane)
      if (closest[lane] < core) energy[lane] = freeze(system, atoms, slots, lane, tally);
    int highest = 0;
    for (std::size_t w = 0; w < slots.layers.size(); ++w) {
      const Layer &layer = slots.layers[w];
      fill_channels(slots, layer, centre);
      // A slot needs the harmonics of every sweep that reaches it.
      highest = std::max(highest, layer.sweep.highest_l);
      const int inner = w + 1 < slots.layers.size() ? slots.layers[w + 1].used : 0;
      for (int s = inner; s < layer.used; ++s) fill_harmonics(slots[s], highest);
    }
    return energy;
  }

 private:
  const Plan &plan;
  const std::vector<Real> harmonics_, polynomials_, ranges_, weights_;

  // The ZBL energy and its slope.
  std::pair<double, double> zbl(double r, const double *core) const {
    double energy = 0, slope = 0;
    for (int k = 0; k < plan.screening.rows; ++k) {
      const double decay = plan.screening[k][1] * core[3];
      const double term = core[2] * plan.screening[k][0] * std::exp(-decay * r) / r;
      energy += term, slope -= term * (decay + 1 / r);
    }
    return {energy, slope};
  }

  // Set RHO for the few bonds inside the core, and return the core's energy.
  double freeze(const System &system, const int *atoms, Slots<Real> &slots, int lane,
                Tally *tally) const {
    double total = 0;
    for (int s = 0; s < slots.counts[lane]; ++s) {
      Lanes *slot = slots[s];
      const int i = atoms[lane], j = slots.neighbours(lane)[s];
      const double r = slot[DISTANCE][lane];
      const double *core = plan.cores[system.element(i) * plan.element_count() + system.element(j)];
      if (r >= core[0]) continue;
      const double depth = std::min((core[0] - r) / core[1], 1.0);
      const double rho = core[0] + core[1] * (depth * depth * depth * (1 - depth / 2) - depth);
      const double rho_slope = 1 - depth * depth * (3 - 2 * depth);
      slot[RHO][lane] = rho, slot[RHO_SLOPE][lane] = rho_slope;
      if (!tally) continue;
      if (r < OVERLAP) tally->overlap[0] = i, tally->overlap[1] = j;
      const auto [energy, slope] = zbl(r, core);
      const auto [seen, seen_slope] = zbl(rho, core);
      total += (energy - seen) / 2;
      slot[RADIAL][lane] = (slope - seen_slope * rho_slope) / 2;
    }
    return total;
  }

  void fill_channels(Slots<Real> &slots, const Layer &layer, int centre) const {
    const Sweep &sweep = layer.sweep;
    const int count = plan.element_count(), polynomials = sweep.polynomials.size();
    const Real *range = &ranges_[2 * count * (sweep.shell * count + centre)];
    const Real *recurrence = &polynomials_[3 * sweep.polynomials.first];
    for (int s = 0; s < layer.used; ++s) {
      Lanes *slot = slots[s], *out = slot + layer.channels;
      const Lanes scale = by_element(slot[ELEMENT], range + count, count);
      Lanes t = (by_element(slot[ELEMENT], range, count) - slot[RHO]) * scale;
      t = t < Lanes{} ? Lanes{} : t;
      const Lanes t_slope = -scale * slot[RHO_SLOPE];
      Lanes p = recurrence[0] * t * t, dp = 2 * recurrence[0] * t * t_slope, last{}, d_last{};
      *out++ = p, *out++ = dp;
      for (int k = 1; k < polynomials; ++k) {
        const Real a = recurrence[3 * k], b = recurrence[3 * k + 1], c = recurrence[3 * k + 2];
        const Lanes factor = a * t + b;
        const Lanes next = factor * p + c * last,
                    d_next = factor * dp + (a * t_slope * p + c * d_last);
        last = p, d_last = dp;
        *out++ = p = next, *out++ = dp = d_next;
      }
      for (int k = sweep.channels.first; k < sweep.channels.stop; ++k) {
        const Lanes *plain = slot + layer.channels + 2 * plan.channels[k].polynomial;
        const Lanes weight =
            by_element(slot[ELEMENT], &weights_[count * plan.channels[k].weighting], count);
        *out++ = weight * plain[0], *out++ = weight * plain[1];
      }
    }
  }

  INLINE void fill_harmonics(Lanes *slot, int highest) const {
    const Lanes x = slot[U], y = slot[U + 1], z = slot[U + 2];
    Lanes cos = slot[HARMONICS] = splat(1), sin{};
    FOR_UNROLLED (int l = 1; l <= MAX_L; ++l) {
      if (l > highest) break;
      const Real *row = harmonics_.data() + 3 * l * (l + 1) / 2;
      Lanes *now = slot + HARMONICS + l * (l + 1), *old = now - 2 * l, *older = old - 2 * (l - 1);
      FOR_UNROLLED (int m = 0; m < l - 1; ++m) {
        const Lanes az = row[3 * m] * z;
        const Real b = row[3 * m + 1];
        now[m] = az * old[m] + b * older[m];
        if (m > 0) now[-m] = az * old[-m] + b * older[-m];
      }
      const Lanes az = row[3 * (l - 1)] * z, next_cos = row[3 * l] * (x * cos - y * sin);
      now[1 - l] = az * sin, now[l - 1] = az * cos;
      now[-l] = sin = row[3 * l] * (x * sin + y * cos);
      now[l] = cos = next_cos;
    }
  }
};
