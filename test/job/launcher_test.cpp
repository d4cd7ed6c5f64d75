#include "job/scenario.h"

namespace {

/// Starts `command` in the background, waits until it has printed `lines` lines to $log, and goes
/// on with `then`. `gone PID...` fails if any of them is still running after a while.
Outcome while_running(const std::string& command, int lines, const std::string& then) {
  const Outcome outcome = shell(fmt::format(R"sh(
    folder=$(mktemp -d); trap 'rm -rf "$folder"' EXIT; log=$folder/log; : >"$log"
    gone() {{ for pid; do
      for _ in $(seq 100); do grep -qs '^State:.[RSD]' /proc/$pid/status || continue 2; sleep .05; done
      return 1
    done; }}
    {} >>"$log" & launcher=$!
    until [ "$(wc -l <"$log")" -ge {} ]; do sleep .02; done
    {})sh",
                                            command, lines, then));
  UNSCOPED_INFO(outcome.output);
  return outcome;
}

/// A machine with one GPU, as far as the launcher can tell. The daemon notes what it is told.
const std::string one_gpu = R"sh(
  export LD_LIBRARY_PATH=$TEST_BIN/../doubles PATH=$TEST_BIN/../doubles:$PATH TMPDIR=$folder/tmp MPS_DIARY=$folder/diary
  unset CUDA_MPS_PIPE_DIRECTORY CUDA_MPS_ACTIVE_THREAD_PERCENTAGE; mkdir "$TMPDIR"; )sh";

}  // namespace

TEST_CASE("arguments reach the program untouched, and only PE 0 gets the input", "[cpu]") {
  const Outcome job = shell(
      R"sh(echo in | isomem-run -n 2 --cpu sh -c 'echo "$ISOMEM_RANK $(cat) $@"' sh -n 9 --help '$x y')sh");
  CHECK(job.count("0 in -n 9 --help $x y\n") == 1);
  CHECK(job.count("1  -n 9 --help $x y\n") == 1);
  CHECK(shell("isomem-run --cpu -n 1 -- echo -n hello").output == "hello");
}

TEST_CASE("a wrong command line is explained", "[cpu]") {
  const auto [options, cause] =
      GENERATE(Pair{"-n 2", "name a program"}, Pair{"true", "-n is required"},
               Pair{"-n 0 true", "not in range"}, Pair{"-n 2 --gpu true", "no option --gpu"},
               Pair{"-n 2 --cpu ./nothing", "cannot run ./nothing"});
  const Outcome job = shell("isomem-run " + options);
  CHECK(job.status != 0);
  CHECK_THAT(job.output, ContainsSubstring(cause));
}

TEST_CASE("the first failing status is passed on, and PEs that ignore SIGTERM are ended", "[cpu]") {
  const Outcome job = shell(
      R"sh(isomem-run -n 3 --cpu sh -c '[ $ISOMEM_RANK = 1 ] && exit 7; trap "" TERM; sleep 50')sh");
  CHECK(job.status == 7);
  CHECK(job.output == "isomem-run: PE 1 exited with status 7\n");
  CHECK(job.seconds < 40);
}

TEST_CASE("signals are passed on", "[cpu]") {
  const Outcome job = while_running(
      R"sh(isomem-run -n 2 --cpu sh -c 'trap "echo caught; exit 9" USR1; echo up; sleep 50 & wait')sh",
      2, R"sh(kill -USR1 $launcher; wait $launcher; echo "status $?"; cat "$log")sh");
  CHECK(job.count("caught") == 2);
  CHECK(job.count("status 9\nup") == 1);
}

TEST_CASE("no process is left behind", "[cpu]") {
  CHECK(while_running("isomem-run -n 2 --cpu sh -c 'sleep 50 & echo $!'", 2,
                      R"sh(wait $launcher; gone $(cat "$log"))sh")
            .status == 0);
  CHECK(while_running("isomem-run -n 2 --cpu scenario linger", 2,
                      R"sh(kill -KILL $launcher; gone $(cat "$log"))sh")
            .status == 0);
}

TEST_CASE("a running job listens nowhere but at the launcher's loopback port, and makes no file",
          "[cpu]") {
  const Outcome job =
      while_running("TMPDIR=$folder isomem-run -n 3 --cpu scenario linger 2>/dev/null", 3, R"sh(
    for pid in $launcher $(cat "$log"); do ss -Hlnpxtu | grep "pid=$pid," | awk '{sub(/:[0-9]+$/, "", $5); print $5}'; done
    ls "$folder"; grep -h /dev/shm /proc/$(head -1 "$log")/maps; kill $launcher; wait)sh");
  CHECK(job.output == "127.0.0.1\nlog\n");
}

TEST_CASE("PEs that outnumber the GPUs get a private MPS daemon, which always stops", "[cpu]") {
  const std::string ending = GENERATE("TERM", "KILL");
  const Outcome job = while_running(
      one_gpu +
          R"sh(isomem-run -n 4 sh -c 'ls -d $CUDA_MPS_PIPE_DIRECTORY >/dev/null && echo $CUDA_MPS_ACTIVE_THREAD_PERCENTAGE%; exec sleep 50')sh",
      4, "kill -" + ending + R"sh( $launcher; wait
      until [ -z "$(ls "$TMPDIR")" ]; do sleep .02; done; cat "$log" "$MPS_DIARY")sh");
  CHECK(job.status == 0);
  CHECK(job.count("25%\n") == 4);
  CHECK(job.output.ends_with("start\nquit -t 5\n"));
}

TEST_CASE("one PE, or a daemon of the user's, gets no private one", "[cpu]") {
  const Outcome job = while_running(one_gpu + "true", 0, R"sh(
    isomem-run -n 1 true && CUDA_MPS_PIPE_DIRECTORY=/theirs isomem-run -n 2 true && test ! -e "$MPS_DIARY")sh");
  CHECK(job.status == 0);
}

TEST_CASE("each PE gets its own cores, within those that the launcher has", "[cpu]") {
  const std::string show = "grep Cpus_allowed_list /proc/self/status";
  const std::string all = shell(show).output;
  CHECK(shell("isomem-run -n 2 --cpu --no-bind " + show).output == all + all);
  const std::string first = std::to_string(std::stoi(all.substr(all.find(':') + 1)));
  CHECK(
      shell("taskset -c " + first + " isomem-run -n 2 --cpu " + show).count("\t" + first + "\n") ==
      2);
  if (shell("lscpu -p=CORE | grep -v '#' | sort -u").count("\n") < 2) {
    WARN("Skipped sharing cores out: this machine has only one.");
  } else {
    CHECK(shell("isomem-run -n 2 --cpu " + show + " | sort -u").count("\n") == 2);
  }
}
