#include "bootstrap/launchers/pmi2.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include "bootstrap/launchers/environment.h"

namespace isomem::bootstrap {
namespace {

using namespace std::chrono_literals;

constexpr size_t length_digits = 6;

[[noreturn]] void fail_launcher(std::string_view deed) {
  fail("the launcher {}; see its own output, or use another, such as srun --mpi=pmix", deed);
}

std::string escaped(std::string_view value) {
  std::string text;
  for (const char c : value) text.append(c == ';' ? 2 : 1, c);
  return text;
}

std::map<std::string, std::string> parse(std::string_view text) {
  std::map<std::string, std::string> pairs;
  for (size_t equals = 0; (equals = text.find('=')) != std::string_view::npos;) {
    std::string& value = pairs[std::string(text.substr(0, equals))] = "";
    for (text.remove_prefix(equals + 1); !text.empty();) {
      const char c = text.front();
      text.remove_prefix(1);
      if (c == ';' && !text.starts_with(';')) break;
      if (c == ';') text.remove_prefix(1);
      value += c;
    }
  }
  return pairs;
}

}  // namespace

bool Pmi2::is_offered() {
  // The variable can outlive its descriptor.
  struct stat file{};
  return fstat(number_in("PMI_FD", -1), &file) == 0 && S_ISSOCK(file.st_mode);
}

Pmi2::Pmi2(Fd socket, std::chrono::milliseconds patience)
    : socket_(std::move(socket)), patience_(patience) {
  std::ignore = send_bytes(socket_, "cmd=init pmi_version=2 pmi_subversion=0\n");
  std::string line;
  const Deadline deadline = Clock::now() + patience;
  for (char c = 0; line.size() < 1024 && receive_bytes(socket_, {&c, 1}, deadline) && c != '\n';)
    line += c;
  if (line.find("pmi_version=2") == std::string::npos || line.find("rc=0") == std::string::npos)
    fail_launcher("does not speak PMI-2");

  std::string pairs = fmt::format("pmirank={};threaded=FALSE;", number_in("PMI_RANK", 0));
  if (is_set("PMI_JOBID")) pairs += fmt::format("pmijobid={};", escaped(text_in("PMI_JOBID")));
  Reply reply = ask("fullinit", pairs);
  rank = to_number("the launcher's rank", reply["rank"]);
  size = to_number("the launcher's size", reply["size"]);
}

Pmi2::~Pmi2() {
  try {
    // If MPI has started since, the session is MPI's to close.
    if (std::uncaught_exceptions() == 0 && !mpi_has_started()) ask("finalize");
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the job needs nothing more from it.
  }
}

UniqueId Pmi2::broadcast(const UniqueId& id, std::chrono::milliseconds patience) {
  const Deadline deadline = Clock::now() + patience;
  const std::string job = escaped(ask("job-getid")["jobid"]);
  const std::string name = "isomem-" + job;
  if (rank == 0) {
    ask("kvs-put", fmt::format("key=isomem;value={};", id.to_hex()));
    send("name-publish", fmt::format("name={};port={};infokeycount=0;", name, id.to_hex()));
    receive("name-publish", deadline);
  }
  send("kvs-fence");
  std::string found;
  if (receive("kvs-fence", deadline - patience / 2)) {
    // Hydra's fence returns at once, and its get waits instead.
    send("kvs-get", fmt::format("jobid={};srcid=0;key=isomem;", job));
    found = receive("kvs-get", deadline).value_or(Reply{})["value"];
  } else {
    // A fence cannot say whom it waits for, but the rendezvous can. The name service needs no
    // fence, and is the last resort because one process serves it for the whole job.
    found = rank == 0 ? id.to_hex() : look_up(name, deadline);
  }
  if (found.empty()) fail("{}", did_not_call_init("PE 0", patience));
  return UniqueId::from_hex(found);
}

std::string Pmi2::look_up(const std::string& name, Deadline deadline) {
  do {
    send("name-lookup", fmt::format("name={};infokeycount=0;", name));
    Reply reply = receive("name-lookup", deadline).value_or(Reply{});
    // Hydra and Slurm call it by different names.
    if (std::string found = reply["port"] + reply["value"]; !found.empty()) return found;
    std::this_thread::sleep_until(std::min(deadline, Clock::now() + 1s));
  } while (Clock::now() < deadline);
  return {};
}

void Pmi2::send(std::string_view command, std::string_view pairs) const {
  const std::string text = fmt::format("cmd={};{}", command, pairs);
  // If the launcher has gone, `receive` finds out.
  std::ignore = send_bytes(socket_, fmt::format("{:<{}}{}", text.size(), length_digits, text));
}

std::optional<Pmi2::Reply> Pmi2::receive(std::string_view command, Deadline deadline) {
  while (true) {  // A fence that was given up may yet be answered.
    pollfd readable{socket_.get(), POLLIN, 0};
    const int ready = poll(&readable, 1, milliseconds_until(deadline));
    if (ready == 0) return {};
    if (ready < 0) continue;
    const auto read = [&](size_t count) {
      std::string text(count, '\0');
      if (!receive_bytes(socket_, text, Clock::now() + patience_))
        fail_launcher("has closed its PMI-2 connection");
      return text;
    };
    std::string digits = read(length_digits);
    std::erase(digits, ' ');
    const int length = to_number("the length of a PMI-2 message", digits);
    Reply reply = parse(read(std::max(length, 0)));
    if (reply["cmd"] == fmt::format("{}-response", command)) return reply;
  }
}

Pmi2::Reply Pmi2::ask(std::string_view command, std::string_view pairs) {
  send(command, pairs);
  auto reply = receive(command, Clock::now() + patience_);
  if (!reply) fail_launcher(fmt::format("does not answer PMI-2's {}", command));
  if ((*reply)["rc"] != "0")
    fail_launcher(
        fmt::format("refused PMI-2's {} ({} {})", command, (*reply)["rc"], (*reply)["errmsg"]));
  return *reply;
}

std::unique_ptr<Channel> open_pmi2(std::chrono::milliseconds patience) {
  return std::make_unique<Pmi2>(
      Fd(checked(fcntl(number_in("PMI_FD", -1), F_DUPFD_CLOEXEC, 0), "use PMI_FD")), patience);
}

}  // namespace isomem::bootstrap
