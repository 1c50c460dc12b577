// The find step: the bodies of one kind that have a given root. Part of kernel.cpp.
// A body lies within two bonds of its root, so the root's own neighbour list holds all of it.
#pragma once

struct Neighbour {
  double arm[3], length;  // from the root
  int atom, element;
};

class Finder {
 public:
  explicit Finder(const Plan &plan)
      : reach_(plan.bodies.reach), bounds_(plan.element_count() + 1) {}

  void reserve(int neighbours) {
    near_.resize(neighbours + 1);
    kept_.resize(neighbours + LIST_PADDING), squares_.resize(neighbours + LIST_PADDING);
  }

  // List the root's neighbours by element and then by distance. Place 0 is the root itself.
  void sort_neighbours(const System &system, int root) {
    measure_list(system, root, squares_.data());
    const int count =
        select_between(0, square_above(reach_), system, root, squares_.data(), kept_.data());
    const double *x = system.sites[root].data;
    near_[0] = {{}, 0, root, system.element(root)};
    std::fill(bounds_.begin(), bounds_.end(), 1);
    for (int k = 0; k < count; ++k) {
      const double *other = system.sites[kept_[k]].data;
      const double dx = other[0] - x[0], dy = other[1] - x[1], dz = other[2] - x[2];
      const int element = system.element(kept_[k]);
      near_[1 + k] = {{dx, dy, dz}, std::sqrt(dx * dx + dy * dy + dz * dz), kept_[k], element};
      for (std::size_t z = element + 1; z < bounds_.size(); ++z) ++bounds_[z];
    }
    std::sort(near_.begin() + 1, near_.begin() + 1 + count, comes_first);
  }

  // Call take(neighbours, places) for each body, whose atom a is neighbours[places[a]].
  template <class Take>
  INLINE void find(const Kind &kind, Take &&take) const {
    int taken[MOST_ATOMS] = {};
    for (int atom = kind.atoms[0].element == near_[0].element; atom;) {  // depth first
      taken[atom] = next_place(kind.atoms[atom], atom, taken);
      if (!taken[atom])
        --atom;
      else if (atom + 1 < int(kind.atoms.size()))
        taken[++atom] = 0;
      else
        take(near_.data(), taken);
    }
  }

 private:
  const double reach_;
  std::vector<int> bounds_, kept_;  // each element's places; the atoms within reach
  std::vector<float> squares_;
  std::vector<Neighbour> near_;

  static bool comes_first(const Neighbour &a, const Neighbour &b) {
    return a.element != b.element ? a.element < b.element : a.length < b.length;
  }

  // The first place after taken[atom] that can hold this atom of the body, or 0.
  INLINE int next_place(const BodyAtom &wanted, int atom, const int *taken) const {
    const Neighbour &parent = near_[taken[wanted.parent]];
    int k = std::max({bounds_[wanted.element], taken[atom] + 1, taken[wanted.predecessor] + 1});
    for (; k < bounds_[wanted.element + 1] && near_[k].length < parent.length + wanted.cutoff;
         ++k) {
      const double *arm = near_[k].arm;
      const double dx = arm[0] - parent.arm[0], dy = arm[1] - parent.arm[1],
                   dz = arm[2] - parent.arm[2];
      bool is_free = dx * dx + dy * dy + dz * dz < wanted.cutoff * wanted.cutoff;
      for (int earlier = 1; earlier < atom; ++earlier) is_free &= taken[earlier] != k;
      if (is_free) return k;
    }
    return 0;
  }
};
