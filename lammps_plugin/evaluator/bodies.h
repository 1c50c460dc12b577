// The steps of the `distances` descriptor, one body to a lane. Part of kernel.cpp.
// Bodies wait in a queue for each kind until they fill the lanes, or until the block ends.
#pragma once

template <class Real>
class Bodies : Simd<Real> {
  using Simd<Real>::LANES, Simd<Real>::splat, Simd<Real>::root;
  using Lanes = typename Simd<Real>::Lanes;

 public:
  explicit Bodies(const Plan &plan) : plan_(plan), kinds_(plan.bodies.kinds), finder_(plan) {
    std::size_t factors = 0, nodes = 0;
    for (const Kind &kind : kinds_)
      factors = std::max<std::size_t>(factors, kind.factors),
      nodes = std::max(nodes, kind.nodes.size());
    queues_.resize(kinds_.size()), factors_.resize(factors), nodes_.resize(nodes);
    projections_.resize(std::size_t(MAX_PROBES) * LANES);
  }

  void reserve(int neighbours) { finder_.reserve(neighbours); }

  // For the grade: each atom's functions times the sketch, as of the last block that had grades.
  Lanes *projections() { return reinterpret_cast<Lanes *>(projections_.data()); }

  // Add the forces of a block's bodies, and return each root's energy.
  Lanes evaluate(const System &system, const int *atoms, Tally &tally) {
    Lanes energy{};
    for (int k = 0; k < plan_.sketch.columns && tally.grades; ++k) projections()[k] = Lanes{};
    for (int lane = 0; lane < LANES && atoms[lane] != NO_ATOM; ++lane) {
      finder_.sort_neighbours(system, atoms[lane]);
      for (std::size_t k = 0; k < kinds_.size(); ++k) {
        Queue &queue = queues_.data()[k];
        finder_.find(kinds_[k], [&](const Neighbour *near, const int *places) {
          for (std::size_t a = 0; a < kinds_[k].atoms.size(); ++a) {
            queue.atoms[a][queue.count] = near[places[a]].atom;
            for (int c = 0; c < 3; ++c) queue.arms[a][c][queue.count] = near[places[a]].arm[c];
          }
          queue.owners[queue.count] = lane;
          if (++queue.count == LANES) run(kinds_[k], queue, system, tally, energy);
        });
      }
    }
    for (std::size_t k = 0; k < kinds_.size(); ++k)
      if (queues_.data()[k].count) run(kinds_[k], queues_.data()[k], system, tally, energy);
    return energy;
  }

 private:
  struct Queue {
    Lanes arms[MOST_ATOMS][3];  // from the root
    int atoms[MOST_ATOMS][LANES];
    int owners[LANES];  // the root's lane in its block
    int count;
  };
  // A slope is d/dr over r, so a gradient is a slope times a vector.
  struct Factor {
    Lanes value, slope, adjoint;
  };
  struct Node {
    Lanes value, adjoint;
  };

  const Plan &plan_;
  const std::vector<Kind> &kinds_;
  Finder finder_;
  Buffer<Queue> queues_;
  Buffer<Factor> factors_;
  Buffer<Node> nodes_;
  Buffer<Real> projections_;

  void run(const Kind &kind, Queue &queue, const System &system, Tally &tally, Lanes &energy) {
    Lanes scale{}, gradients[MOST_ATOMS][3] = {};
    for (int lane = 0; lane < queue.count; ++lane)
      scale[lane] = system.scale_of_type[system.types[queue.atoms[0][lane]]];
    // Spare lanes repeat the first body, with a scale of zero.
    for (std::size_t a = 0; a < kind.atoms.size(); ++a)
      for (int lane = queue.count; lane < LANES; ++lane)
        for (Lanes &arm : queue.arms[a]) arm[lane] = arm[0];
    measure(kind, queue);
    multiply(kind);
    if (tally.grades) project(kind, queue);
    const Lanes own = pull(kind, queue, scale, gradients);
    for (int lane = 0; lane < queue.count; ++lane) energy[queue.owners[lane]] += own[lane];
    scatter(kind, queue, gradients, tally);
    queue.count = 0;
  }

  static INLINE Lanes clamped(Lanes x) {
    return x < Lanes{} ? Lanes{} : x < splat(1) ? x : splat(1);
  }

  INLINE void taper(const BodyPair &pair, Lanes rho, Lanes rho_slope, Factor &out) const {
    const Real inverse = 1 / pair.taper;
    const Lanes u = clamped((rho - Real(pair.cutoff - pair.taper)) * inverse) - Real(0.5);
    Lanes series{}, derivative{};
    for (const double number : plan_.bodies.cosine.numbers)
      derivative = derivative * (u * u) + series, series = series * (u * u) + Real(number);
    out.value = Real(0.5) + u * series;
    out.slope = (series + Real(2) * u * u * derivative) * inverse * rho_slope;
  }

  // Fill each pair's factors: f_cut, then the polynomials from degree 1.
  void measure(const Kind &kind, const Queue &queue) {
    Factor *out = factors_.data();
    for (const BodyPair &pair : kind.pairs) {
      const Lanes *a = queue.arms[pair.a], *b = queue.arms[pair.b];
      const Lanes dx = b[0] - a[0], dy = b[1] - a[1], dz = b[2] - a[2];
      const Lanes r = root(dx * dx + dy * dy + dz * dz);
      const Lanes depth = clamped((Real(pair.outer) - r) * Real(1 / pair.width));
      const Lanes rho = (depth < splat(1) ? r : splat(pair.outer - pair.width)) +
                        Real(pair.width) * depth * depth * depth * (Real(1) - Real(0.5) * depth);
      const Lanes rho_slope = (Real(1) - depth * depth * (Real(3) - Real(2) * depth)) / r;
      *out = Factor{Lanes{}, Lanes{}, Lanes{}};
      if (pair.cutoff) taper(pair, rho, rho_slope, *out);
      ++out;
      Lanes p = splat(1), dp{}, last{}, d_last{};
      for (int k = pair.polynomials.first; k < pair.polynomials.stop; ++k) {
        const double *row = plan_.bodies.polynomials[k];
        const Real times = row[0], plus = row[1], link = row[2];
        const Lanes linear = times * rho + plus;
        const Lanes next = linear * p + link * last,
                    d_next = linear * dp + (times * rho_slope * p + link * d_last);
        last = p, d_last = dp;
        *out++ = {p = next, dp = d_next, Lanes{}};
      }
    }
  }

  // Make every node's value, and start its adjoint.
  void multiply(const Kind &kind) {
    Node *nodes = nodes_.data();
    nodes[0] = {splat(1), Lanes{}};
    for (std::size_t k = 1; k < kind.nodes.size(); ++k) {
      const BodyNode &node = kind.nodes[k];
      nodes[k] = {nodes[node.earlier].value * factors_.data()[node.factor].value,
                  splat(node.amplitude)};
    }
  }

  void project(const Kind &kind, const Queue &queue) {
    for (int t = kind.terms.first; t < kind.terms.stop; ++t) {
      const BodyTerm &term = plan_.bodies.terms[t];
      Lanes value{};
      for (int lane = 0; lane < queue.count; ++lane)
        value[queue.owners[lane]] += term.share * nodes_.data()[term.node].value[lane];
      const double *sketch = plan_.sketch[plan_.element_count() + term.function];
      for (int k = 0; k < plan_.sketch.columns; ++k) projections()[k] += Real(sketch[k]) * value;
    }
  }

  // Return the bodies' energy, and add `scale` times its gradient for each atom.
  Lanes pull(const Kind &kind, const Queue &queue, Lanes scale, Lanes (*gradients)[3]) {
    Node *nodes = nodes_.data();
    Factor *factor = factors_.data();
    for (std::size_t k = kind.nodes.size() - 1; k > 0; --k) {
      const BodyNode &node = kind.nodes[k];
      nodes[node.earlier].adjoint += nodes[k].adjoint * factor[node.factor].value;
      factor[node.factor].adjoint += nodes[k].adjoint * nodes[node.earlier].value;
    }
    for (const BodyPair &pair : kind.pairs) {
      Lanes slope{};
      for (int n = 0; n <= pair.polynomials.size(); ++n, ++factor)
        slope += factor->adjoint * factor->slope;
      for (int c = 0; c < 3; ++c) {
        const Lanes part = scale * slope * (queue.arms[pair.b][c] - queue.arms[pair.a][c]);
        gradients[pair.a][c] -= part, gradients[pair.b][c] += part;
      }
    }
    return nodes[0].adjoint;  // the energy is linear in node 0, which is 1
  }

  static void scatter(const Kind &kind, const Queue &queue, const Lanes (*gradients)[3],
                      Tally &tally) {
    for (std::size_t a = 0; a < kind.atoms.size(); ++a) {
      const Lanes *gradient = gradients[a];
      for (int lane = 0; lane < queue.count; ++lane) {
        double *force = tally.padded_forces[queue.atoms[a][lane]].data;
        for (int c = 0; c < 3; ++c) force[c] -= gradient[c][lane];
        if (!std::isfinite(force[0] + force[1] + force[2])) tally.non_finite = queue.atoms[0][lane];
      }
      if (!a || !(tally.wants_virial || tally.atom_virials || tally.centroid_virials)) continue;
      Lanes w[9];
      for (int c = 0; c < 9; ++c) w[c] = -queue.arms[a][AXES[c][0]] * gradient[AXES[c][1]];
      for (int lane = 0; lane < queue.count; ++lane) {
        for (int c = 0; c < 6; ++c) tally.virial[c] += w[c][lane];
        Scatter<Real>::share_virial(w, lane, queue.atoms[0][lane], queue.atoms[a][lane], tally);
      }
    }
  }
};
