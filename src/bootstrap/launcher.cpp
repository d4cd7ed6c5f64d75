#include "bootstrap/launcher.h"

#include <charconv>
#include <cstdlib>

namespace isomem::bootstrap {
namespace {

std::optional<int> number_in(const char* variable) {
  const char* const text = std::getenv(variable);
  int number = 0;
  if (text == nullptr ||
      std::from_chars(text, text + std::strlen(text), number).ec != std::errc{}) {
    return {};
  }
  return number;
}

}  // namespace

Invitation invitation_from_launcher() {
  if (const char* id = std::getenv(id_variable)) {
    return {UniqueId::from_hex(id), number_in(rank_variable).value_or(-1),
            number_in(size_variable).value_or(0)};
  }
  for (const char* variable : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (const int size = number_in(variable).value_or(1); size > 1) {
      fail(
          "{} is {}, but this launcher cannot start a job; use isomem-run, or init from a unique "
          "ID",
          variable, size);
    }
  }
  return {};
}

}  // namespace isomem::bootstrap
