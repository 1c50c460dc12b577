// SPDX-License-Identifier: GPL-2.0-only

#include "guards.h"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "atom.h"
#include "error.h"
#include "neigh_list.h"
#include "neighbor.h"

namespace LAMMPS_NS {

using std::string;
using std::to_string;

namespace {

int number_in(const char *variable) {
  const char *text = std::getenv(variable);
  return text ? std::atoi(text) : 0;
}

// The fewest processes that the launcher can have started. mbpot/ranks.py explains the variables.
int launched() {
  if (number_in("MBPOT_INDEPENDENT_TASKS")) return 1;
  return std::max({number_in("OMPI_COMM_WORLD_SIZE"), number_in("PMI_SIZE"),
                   number_in("PMIX_RANK") + 1,
                   isatty(STDERR_FILENO) ? 1 : number_in("SLURM_STEP_NUM_TASKS")});
}

// The whole world, since a program may give each of its ranks a LAMMPS of its own. The function is
// looked up, for a serial LAMMPS has no such symbol and would not load the plugin.
int connected() {
  int size = 1;
  if (void *symbol = dlsym(RTLD_DEFAULT, "MPI_Comm_size"))
    reinterpret_cast<int (*)(MPI_Comm, int *)>(symbol)(MPI_COMM_WORLD, &size);
  return size;
}

}  // namespace

void MBSGGuards::refuse_copies(Error *error) {
  if (launched() > 1 && connected() == 1)
    error->all(FLERR, string("pair_style mbsg: several processes were started, but MPI has not "
                             "joined them, so each would run the whole simulation alone. Use the "
                             "mpiexec of this LAMMPS's own MPI, or an srun --mpi= that it supports "
                             "(pmi2 for the PyPI wheel). If they are meant to be separate runs, "
                             "set MBPOT_INDEPENDENT_TASKS=1"));
}

void MBSGGuards::refuse_gaps() const {
  if (list_.iskip) refuse_stale_types();
  if (neighbor->ago) return;  // the rest changes only when the list is built
  if (atom->molecular != Atom::ATOMIC) refuse_special_bonds();
  if (may_exclude_some_pairs()) refuse_partial_exclusions();
}

bool MBSGGuards::is_covered(int i) const {
  const int type = atom->type[i];
  return element_of_type_[type] >= 0 && !(list_.iskip && list_.iskip[type]);
}

string MBSGGuards::pair_name(int i, int j) const {
  return "atoms " + to_string(atom->tag[i]) + " and " + to_string(atom->tag[j]);
}

// A hybrid style sorts atoms into its parts' lists by type. The swap fixes keep those lists if
// the two types have equal cutoffs, and fix sgcmc always does.
void MBSGGuards::refuse_stale_types() const {
  const int count = neighbor->includegroup ? atom->nfirst : atom->nlocal;
  int covered = 0, listed = 0;
  for (int i = 0; i < count; ++i) covered += is_covered(i);
  for (int c = 0; c < list_.inum; ++c) listed += is_covered(list_.ilist[c]);
  if (listed != list_.inum || covered != list_.inum)
    error->one(FLERR, string("pair_style mbsg: a fix changed an atom's type to or from NULL, and "
                             "kept the old neighbour lists. Swap only among the model's types, or "
                             "only among the others"));
}

void MBSGGuards::refuse_special_bonds() const {
  const auto refuse = [&](const string &atoms) {
    error->one(FLERR, "pair_style mbsg: special_bonds hides " + atoms +
                          " from each other, but the model needs all neighbours. Give "
                          "'special_bonds lj/coul 1 1 1', or 1e-100 for each 0 that another pair "
                          "style needs: mbsg ignores the weights");
  };
  const int *is_kept = neighbor->special_flag + 1;  // for 1-2, 1-3 and 1-4 neighbours
  if (is_kept[0] && is_kept[1] && is_kept[2]) return;
  for (int c = 0; c < list_.inum; ++c) {
    const int i = list_.ilist[c];
    if (atom->molecular == Atom::TEMPLATE) {  // its bonds are in a class that has no public header
      if (atom->nbonds && atom->molindex[i] >= 0) refuse("the bonded atoms of a template");
      continue;
    }
    for (int level = 0, k = 0; level < 3; ++level)
      for (; k < atom->nspecial[i][level]; ++k) {
        const int j = is_kept[level] ? -1 : atom->map(atom->special[i][k]);
        if (j >= 0 && is_covered(j)) refuse("the bonded " + pair_name(i, j));
      }
  }
}

// Whether `neigh_modify exclude` or a hybrid style keeps this pair out of the list.
bool MBSGGuards::is_excluded(int i, int j) const {
  const int a = atom->type[i], b = atom->type[j], *mask = atom->mask;
  if (list_.ijskip && list_.ijskip[a][b]) return true;
  if (neighbor->nex_type && neighbor->ex_type[a][b]) return true;
  for (int k = 0; k < neighbor->nex_group; ++k) {
    const int one = neighbor->ex1_bit[k], other = neighbor->ex2_bit[k];
    if ((mask[i] & one && mask[j] & other) || (mask[j] & one && mask[i] & other)) return true;
  }
  for (int k = 0; k < neighbor->nex_mol; ++k)
    if (mask[i] & mask[j] & neighbor->ex_mol_bit[k] &&
        (atom->molecule[i] == atom->molecule[j]) == bool(neighbor->ex_mol_intra[k]))
      return true;
  return false;
}

// Excluding a group from all, as the Monte Carlo fixes do, takes whole atoms out, as NULL does.
bool MBSGGuards::may_exclude_some_pairs() const {
  if (neighbor->nex_type || neighbor->nex_mol) return true;
  for (int k = 0; k < neighbor->nex_group; ++k)
    if (neighbor->ex1_group[k] && neighbor->ex2_group[k]) return true;  // group 0 is all
  for (int a = 1; list_.ijskip && a <= atom->ntypes; ++a)
    for (int b = 1; b <= atom->ntypes; ++b)
      if (list_.ijskip[a][b] && !list_.iskip[a] && !list_.iskip[b]) return true;
  return false;
}

// Exclusions may split the atoms into systems that do not feel each other. But if an atom sees two
// that are hidden from each other, the force on it is wrong: it depends on their environments.
void MBSGGuards::refuse_partial_exclusions() const {
  const auto is_alike = [&](int j, int k) {
    return atom->type[j] == atom->type[k] && atom->mask[j] == atom->mask[k] &&
           (!neighbor->nex_mol || atom->molecule[j] == atom->molecule[k]);
  };
  std::vector<int> kinds;  // one neighbour of each kind that exclusions can tell apart
  for (int c = 0; c < list_.inum; ++c) {
    const int i = list_.ilist[c];
    kinds.clear();
    for (int n = 0; n < list_.numneigh[i]; ++n) {
      const int j = list_.firstneigh[i][n] & NEIGHMASK;
      bool is_new = true;
      for (const int k : kinds) {
        if (is_excluded(j, k))
          error->one(FLERR,
                     "pair_style mbsg: 'neigh_modify exclude', or a later pair_coeff of a "
                     "hybrid style, hides " +
                         pair_name(k, j) +
                         " from each other. That "
                         "would change the force on their neighbour " +
                         to_string(atom->tag[i]) + ". Drop the exclusion, or use hybrid/overlay");
        is_new &= !is_alike(j, k);
      }
      if (is_new) kinds.push_back(j);
    }
  }
}

}  // namespace LAMMPS_NS
