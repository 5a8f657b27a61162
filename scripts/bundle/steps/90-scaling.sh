# shellcheck shell=bash
# Each workload on the CPU alone, from one core to all: its time on one, and its speed-ups
counts=()
for ((threads = 2; threads < $(nproc); threads *= 2)); do counts+=("$threads"); done
counts+=("$(nproc)")

status=0
printf '%-24s %10s' '' '1 core ms'
printf ' %7s' "${counts[@]}"
echo
for name in $(workload_names | grep -Ev '_(1m|200|100k|short|flat|off|philox|unrolled)(_|$)'); do
  alone=$(WEFT_THREADS=1 time_workload "$name" cpu) || status=1
  printf '%-24s %10s' "$name" "${alone%% *}"
  for threads in "${counts[@]}"; do
    shared=$(WEFT_THREADS=$threads time_workload "$name" cpu) || status=1
    awk '{ printf " %6.1fx", ($4 > 0 ? $1 / $4 : 0) }' <<<"$alone $shared"
  done
  echo
done
exit "$status"
