// The gather step: a block's neighbours, laid out as [slot][field][lane]. Part of kernel.cpp.
// The local sweeps share one set of slots, and so do the sent ones. Each lane lists the neighbours
// of the shortest cutoff first, so a shorter sweep simply stops at an earlier slot. A lane with too
// few neighbours is padded with far-away ones. Beyond its cutoff, every channel is zero.
#pragma once

// The fields of a slot.
enum Field {
  U = 0,  // 3 fields: the bond vector after gather, its direction after expand
  ELEMENT = 3,
  DISTANCE,
  INVERSE,
  RHO,
  RHO_SLOPE,
  RADIAL,  // dE/dr
  TORQUE,  // 3 fields: u × dE/du, and the gradient itself once it is scattered
  HARMONICS = TORQUE + 3,
  // Then R and dR/dr of each sweep's channels, the neighbour's sent values, and their adjoints.
};

constexpr double FAR_AWAY = 1e3;  // Å

// A sweep's share of the slots.
struct Layer {
  const Sweep &sweep;
  int channels;               // the field of its first channel
  std::vector<float> bounds;  // for each centre element, the squared reach of it and those after it
  int used = 0;
};

template <class Real>
class Slots {
  static constexpr int LANES = Simd<Real>::LANES;
  using Lanes = typename Simd<Real>::Lanes;

 public:
  const Plan &plan;
  std::vector<Layer> layers;  // longest first
  int far, stride;            // the field of the first sent value, and the fields in a slot
  int counts[LANES] = {}, capacity = 0;
  int used = 0, hopping = 0;  // the slots of the longest sweep, and of the longest with hops

  Slots(const Plan &plan, bool is_sent) : plan(plan) {
    int highest = 0;
    for (const Sweep &sweep : plan.sweeps) highest = std::max(highest, sweep.highest_l);
    far = HARMONICS + (highest + 1) * (highest + 1);
    const int count = plan.element_count();
    for (const Sweep &sweep : plan.sweeps) {
      if (sweep.is_sent != is_sent) continue;
      layers.push_back({sweep, far, std::vector<float>(count)});
      far += 2 * sweep.channel_count();
      for (int z = 0; z < count; ++z) {
        const double *cutoffs = plan.ranges[sweep.shell * count + z];
        const float bound = square_above(*std::max_element(cutoffs, cutoffs + count));
        for (Layer &layer : layers) layer.bounds[z] = std::max(layer.bounds[z], bound);
      }
    }
    stride = (far + (is_sent ? 0 : 2 * plan.sent)) | 1;  // odd, to use all cache sets
  }

  void reserve(int neighbours) {
    capacity = (neighbours / LIST_PADDING + 2) * LIST_PADDING;
    fields_.resize(std::size_t(capacity) * stride * LANES);
    squares_.resize(std::size_t(capacity) * LANES);
    neighbours_.assign(std::size_t(capacity) * LANES, 0);
  }
  INLINE Lanes *operator[](int slot) {
    return reinterpret_cast<Lanes *>(fields_.data()) + std::ptrdiff_t(slot) * stride;
  }
  INLINE int *neighbours(int lane) { return neighbours_.data() + std::ptrdiff_t(lane) * capacity; }

  // Fill U and ELEMENT.
  void gather(const System &system, const int *atoms) {
    const int centre = system.element(atoms[0]), room = capacity;
    int centres[LANES], found[LANES] = {}, present = 0, most = 0;
    while (present < LANES && atoms[present] != NO_ATOM) ++present;
    for (int lane = 0; lane < present; ++lane)
      measure_list(system, atoms[lane], squares_.data() + lane * room);
    float low = hopping = 0;
    for (auto layer = layers.rbegin(); layer != layers.rend(); ++layer) {
      const float high = layer->bounds[centre];
      for (int lane = 0; lane < present; ++lane) {
        found[lane] += select_between(low, high, system, atoms[lane], squares_.data() + lane * room,
                                      neighbours(lane) + found[lane]);
        most = std::max(most, found[lane]);
      }
      low = high, layer->used = most;
      if (layer->sweep.has_hops) hopping = most;
    }
    Lanes filled;
    for (int lane = 0; lane < LANES; ++lane) {
      centres[lane] = atoms[lane < present ? lane : 0];
      filled[lane] = counts[lane] = found[lane];
      for (int s = found[lane]; s < most; s += LIST_PADDING)
        std::fill_n(neighbours(lane) + s, LIST_PADDING, centres[lane]);
    }
    const Origins<Real> origins(system.sites, centres);
    const int *others = neighbours(0);
    Lanes *slot = (*this)[0];
    for (int s = 0, step = stride; s < most; ++s, slot += step) {
      origins.bonds_to(others + s, room, slot + U);
      slot[U] = Simd<Real>::splat(s) < filled ? slot[U] : Simd<Real>::splat(FAR_AWAY);
    }
    used = most;
  }

  // Copy the neighbours' sent values into the slots, and clear their adjoints.
  void fetch(const double *sent) {
    for (int s = 0; s < hopping; ++s) {
      Lanes *values = (*this)[s] + far;
      Rows<Real>::load(sent, plan.sent, neighbours(0) + s, capacity, values);
      for (int k = 0; k < plan.sent; ++k) values[plan.sent + k] = Lanes{};
    }
  }

 private:
  Buffer<Real> fields_;
  Buffer<float> squares_;        // [lane][capacity], of the listed neighbours
  std::vector<int> neighbours_;  // [lane][capacity]
};
