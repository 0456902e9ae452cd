#!/usr/bin/env bash
# Runs a command beside a one-node SLURM cluster, as root. The cluster lives in namespaces of its
# own: it has only a loopback interface, leaves the machine's settings alone, and ends with the
# command. Its two GPUs are dummy devices.
set -euo pipefail

if [[ $$ != 1 ]]; then
    for program in munged slurmctld slurmd sbatch ip; do
        command -v $program >/dev/null || {
            echo "needs: apt-get install slurmctld slurmd slurm-client munge iproute2" >&2
            exit 1
        }
    done
    exec unshare --net --uts --pid --mount-proc --fork --kill-child bash "$0" "$@"
fi

hostname localhost
ip link set lo up
ip address add 127.0.0.2/8 dev lo  # the resolver wants an address other than 127.0.0.1
mount -t tmpfs -o mode=755 tmpfs /etc/slurm  # job steps read only the default location
state=/etc/slurm
mknod $state/gpu0 c 1 3
mknod $state/gpu1 c 1 5
echo "Name=gpu File=$state/gpu[0-1]" >$state/gres.conf
cat >$state/slurm.conf <<END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$state/munge
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/node
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/slurmd.pid
SlurmctldLogFile=$state/slurmctld.log
SlurmdLogFile=$state/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SlurmdParameters=config_overrides
ReturnToService=2
GresTypes=gpu
NodeName=localhost NodeAddr=127.0.0.1 CPUs=8 RealMemory=16000 Gres=gpu:2
PartitionName=main Nodes=localhost Default=YES State=UP
END

mungekey --keyfile $state/munge.key
munged --key-file $state/munge.key --socket $state/munge --pid-file $state/munged.pid \
    --log-file $state/munged.log --seed-file $state/munged.seed
slurmctld
slurmd
for _ in {1..60}; do
    if [[ $(sinfo --noheader --format %T) == idle ]]; then
        "$@"
        exit
    fi
    sleep 1
done
tail $state/*.log >&2
exit 1
