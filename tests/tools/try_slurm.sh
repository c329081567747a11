#!/usr/bin/env bash
# try_slurm.sh: starts a Slurm of one node on this machine, runs examples/ci/slurm-array.sh on it, and stops it again.
# It needs `./dev build` and Debian's slurmctld, slurmd, slurm-client and munge. All its files lie in a scratch folder.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
scratch=$(mktemp -d)
trap 'kill $(jobs -p) 2>/dev/null; wait; rm -rf "$scratch"' EXIT
cd "$scratch"
chmod 755 .
mkdir state spool models

export SLURM_CONF=$scratch/slurm.conf PATH=$root/build/bin:$PATH:/usr/sbin
cat >slurm.conf <<END
ClusterName=trial
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
AuthInfo=socket=$scratch/munge.socket
StateSaveLocation=$scratch/state
SlurmdSpoolDir=$scratch/spool
SlurmctldPidFile=$scratch/slurmctld.pid
SlurmdPidFile=$scratch/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
# The example asks for four cores for each task, which this machine need not have.
SlurmdParameters=config_overrides
NodeName=node NodeHostname=$(hostname -s) NodeAddr=127.0.0.1 CPUs=16
PartitionName=trial Nodes=node Default=YES
END

mungekey --keyfile munge.key
munged --foreground --key-file munge.key --socket "$scratch/munge.socket" --pid-file munged.pid --seed-file munge.seed \
  2>munged.log &
until [[ -S munge.socket ]]; do kill -0 $! && sleep 0.1; done
slurmctld -D 2>slurmctld.log &
slurmd -D -N node 2>slurmd.log &

models=12
for ((i = 0; i < models; i++)); do cp "$root/examples/digits.onnx" "models/digits$i.onnx"; done
echo '{"jobs": [{"model": "models/*.onnx", "dim": {"batch": 1}, "verify": true}]}' >models.json
timeout 300 sbatch --wait "$root/examples/ci/slurm-array.sh" models.json || { tail ./*.log ./*.out; exit 1; }

tail -qn 1 slurm-*.out
[[ $(cat shard-*.xml | grep -c '<testcase') == "$models" ]] # each model was in one shard
[[ $(graphmill batch models.json) == "$models jobs: $models skipped" ]]
echo "$(sbatch --version) ran the example: $models models in $(find . -name 'shard-*.xml' | wc -l) shards"
