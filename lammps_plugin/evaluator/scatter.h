// The scatter step: from the slots' gradients to forces, virials and returned adjoints.
// Part of kernel.cpp.
#pragma once

// The two axes of each virial component.
constexpr int AXES[9][2] = {{0, 0}, {1, 1}, {2, 2}, {0, 1}, {0, 2}, {1, 2}, {1, 0}, {2, 0}, {2, 1}};

template <class Real>
struct Scatter {
  using Lanes = typename Simd<Real>::Lanes;
  static constexpr int LANES = Simd<Real>::LANES;

  // Replace TORQUE by the gradient, scale · (RADIAL u + TORQUE × u / r).
  static INLINE void gradient(Lanes *slot, Lanes scale) {
    const Lanes x = slot[U], y = slot[U + 1], z = slot[U + 2];
    const Lanes tx = slot[TORQUE], ty = slot[TORQUE + 1], tz = slot[TORQUE + 2];
    const Lanes radial = scale * slot[RADIAL], inverse = scale * slot[INVERSE];
    slot[TORQUE] = radial * x + (ty * z - tz * y) * inverse;
    slot[TORQUE + 1] = radial * y + (tz * x - tx * z) * inverse;
    slot[TORQUE + 2] = radial * z + (tx * y - ty * x) * inverse;
  }

  static void forces(Slots<Real> &slots, const int *atoms, Lanes scale, Tally &tally) {
    typedef Real Four __attribute__((vector_size(4 * sizeof(Real)), aligned(16), may_alias));
    typedef double Force __attribute__((vector_size(sizeof(Quad)), may_alias));
    const int used = slots.used, stride = slots.stride;
    Lanes own[4] = {};
    // Each lane's gradient is laid out like a Quad, in fields that have done their work.
    for (int s = 0; s < used; ++s) {
      Lanes *slot = slots[s];
      gradient(slot, scale);
      Lanes quads[4] = {slot[TORQUE], slot[TORQUE + 1], slot[TORQUE + 2], Lanes{}};
      FOR_UNROLLED (int k = 0; k < 3; ++k) own[k] += quads[k];
      transpose(quads);
      FOR_UNROLLED (int k = 0; k < 4; ++k) slot[INVERSE + k] = quads[k];
    }
    const Lanes sum = own[0] + own[1] + own[2];
    transpose(own);
    // Lane by lane: the lanes of a slot share neighbours, whose updates would wait for each other.
    Force *forces = reinterpret_cast<Force *>(tally.padded_forces);
    for (int lane = 0; lane < LANES && atoms[lane] != NO_ATOM; ++lane) {
      const int *neighbours = slots.neighbours(lane);
      const Lanes *quads = slots[0] + INVERSE;
      for (int s = 0; s < used; ++s, quads += stride)
        forces[neighbours[s]] -=
            __builtin_convertvector(reinterpret_cast<const Four *>(quads)[lane], Force);
      forces[atoms[lane]] += __builtin_convertvector(reinterpret_cast<Four *>(own)[lane], Force);
      if (!std::isfinite(sum[lane])) tally.non_finite = atoms[lane];
    }
    if (tally.wants_virial || tally.atom_virials || tally.centroid_virials)
      virials(slots, atoms, tally);
  }

  // Add the far adjoints to the neighbours that sent the values.
  static void far_adjoints(Slots<Real> &slots, Lanes scale, Tally &tally) {
    const int sent = slots.plan.sent, moments = tally.moments();
    for (int s = 0; s < slots.hopping; ++s) {
      const Lanes *slot = slots[s], *adjoints = slot + slots.far + sent;
      for (int moment = 0; moment < moments; ++moment) {
        const Lanes weight = moment ? scale * slot[DISTANCE] * slot[U + moment - 1] : scale;
        Rows<Real>::add(tally.returned + moment * sent, moments * sent, sent,
                        slots.neighbours(0) + s, slots.capacity, adjoints, weight);
      }
    }
  }

  // For a hop i-j-k, move the centroid virial's origin from j back to i. The slots hold the
  // gradient of the moment along `axis`, Σ_i d_ij dE_i/d(bond jk).
  static void centroid_shift(Slots<Real> &slots, const int *atoms, int axis, Tally &tally) {
    for (int s = 0; s < slots.used; ++s) gradient(slots[s], Simd<Real>::splat(1));
    for (int c = 0; c < 9; ++c) {
      if (AXES[c][0] != axis) continue;
      for (int lane = 0; lane < LANES; ++lane)
        for (int s = 0; s < slots.counts[lane]; ++s) {
          const double shift = slots[s][TORQUE + AXES[c][1]][lane];
          tally.centroid_virials[9 * std::ptrdiff_t(atoms[lane]) + c] += shift;
          tally.centroid_virials[9 * std::ptrdiff_t(slots.neighbours(lane)[s]) + c] -= shift;
        }
    }
  }

  // Add one lane of w[0..9), the virial of the vector from atom i to atom j, to the atoms' own.
  static INLINE void share_virial(const Lanes *w, int lane, std::ptrdiff_t i, std::ptrdiff_t j,
                                  Tally &tally) {
    for (int c = 0; c < 9 && tally.centroid_virials; ++c)
      tally.centroid_virials[9 * j + c] += w[c][lane];
    for (int c = 0; c < 6 && tally.atom_virials; ++c) {
      const double share = (w[c][lane] + w[c < 3 ? c : c + 3][lane]) / 4;
      tally.atom_virials[6 * i + c] += share, tally.atom_virials[6 * j + c] += share;
    }
  }

 private:
  static void virials(Slots<Real> &slots, const int *atoms, Tally &tally) {
    Lanes totals[6] = {};
    for (int s = 0; s < slots.used; ++s) {
      const Lanes *slot = slots[s];
      Lanes w[9];
      FOR_UNROLLED (int c = 0; c < 9; ++c)
        w[c] = -slot[DISTANCE] * slot[U + AXES[c][0]] * slot[TORQUE + AXES[c][1]];
      FOR_UNROLLED (int c = 0; c < 6; ++c) totals[c] += w[c];
      if (!tally.atom_virials && !tally.centroid_virials) continue;
      for (int lane = 0; lane < LANES; ++lane)
        if (s < slots.counts[lane])
          share_virial(w, lane, atoms[lane], slots.neighbours(lane)[s], tally);
    }
    for (int c = 0; c < 6; ++c)
      for (int lane = 0; lane < LANES; ++lane) tally.virial[c] += totals[c][lane];
  }
};
