#!/bin/sh
# gnu-parallel.sh MANIFEST SHARDS [OPTIONS OF PARALLEL...]
# With `--sshloginfile hosts --workdir .`, the shards run on machines that share this folder.
manifest=$1 shards=$2
shift 2
seq "$shards" | parallel --quote "$@" graphmill batch "$manifest" --shard "{}/$shards" --junit "shard-{}.xml"
