// The PMI-2 client, against a launcher that says whatever the input does. Each line of the input is
// one message, and gets its right length unless it starts with '!'.
#include "bootstrap/launchers/pmi2.h"

using namespace isomem;
using namespace isomem::bootstrap;

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  std::string said;
  for (std::string_view rest(data, size); !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(rest.size(), line.size() + 1));
    said += line.starts_with('!') ? std::string(line.substr(1))
                                  : fmt::format("{:6}{}", line.size(), line);
  }
  if (size % 8 != 0) said.insert(0, "cmd=response_to_init rc=0 pmi_version=2\n");

  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), "open a socket pair");
  const Fd launcher(ends[0]);
  std::ignore = send_bytes(launcher, said);
  shutdown(launcher.get(), SHUT_WR);
  try {
    const std::chrono::milliseconds patience(1);
    Pmi2(Fd(ends[1]), patience).broadcast({}, patience);
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
