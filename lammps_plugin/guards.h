// SPDX-License-Identifier: GPL-2.0-only
// Set-ups in which LAMMPS would run on and print numbers that are not the model's.
#pragma once

#include <string>
#include <vector>

#include "pointers.h"

namespace LAMMPS_NS {

class NeighList;

// Each check ends the run with an error that names the cause.
class MBSGGuards : protected Pointers {
 public:
  // `element_of_type` is -1 for NULL.
  MBSGGuards(LAMMPS *lmp, const NeighList &list, const std::vector<int> &element_of_type)
      : Pointers(lmp), list_(list), element_of_type_(element_of_type) {}

  // A launcher started several processes, but each is an MPI world of its own.
  static void refuse_copies(Error *error);
  // The list lacks neighbours that the model must see.
  void refuse_gaps() const;

 private:
  const NeighList &list_;
  const std::vector<int> &element_of_type_;

  bool is_covered(int i) const;
  bool is_excluded(int i, int j) const;
  bool may_exclude_some_pairs() const;
  void refuse_stale_types() const;
  void refuse_special_bonds() const;
  void refuse_partial_exclusions() const;
  std::string pair_name(int i, int j) const;
};

}  // namespace LAMMPS_NS
