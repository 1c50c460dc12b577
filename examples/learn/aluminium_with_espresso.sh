#!/bin/sh
# Learn aluminium from Quantum ESPRESSO: mbpot writes the jobs, pw.x runs them, mbpot reads them.
#     sh aluminium_with_espresso.sh [FOLDER]
# It needs pw.x on the PATH, and Al.pz-vbc.UPF in $ESPRESSO_PSEUDO. On Debian or Ubuntu:
#     apt install quantum-espresso quantum-espresso-data
# conda-forge has a newer pw.x, without pseudopotentials:
#     micromamba create -n qe -c conda-forge qe
here=$(dirname "$0")
out=${1:-$here/output/aluminium}
export ESPRESSO_PSEUDO="${ESPRESSO_PSEUDO:-/usr/share/espresso/pseudo}"

learn() {
    mbpot learn "$here/aluminium.extxyz" -o "$out" --config "$here/aluminium.toml" "$@"
    status=$?
}

learn
while [ $status -eq 4 ]; do  # it waits for labels
    bash "$out/jobs/submit.sh" || exit  # on a cluster: sbatch --wait
    learn --skip-missing
done
exit $status
