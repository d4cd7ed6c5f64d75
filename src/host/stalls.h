// When a wait is worth a report or must end the job, and which PEs it is down to.
#pragma once

#include "host/waits.h"

namespace isomem::host {

class Stalls {
 public:
  Stalls(Waits& waits, const Settings& settings);

  /// Reports what is due. Returns why the job must end, if it must. Until the PEs have met,
  /// `control` is null.
  std::optional<std::string> judge(Ticks now, bootstrap::Control* control);

 private:
  std::string describe(const Wait& wait, const std::vector<Wait*>& all);
  std::string absences(const Wait& wait);
  std::optional<std::string> judge_members(const Wait& wait);
  std::optional<std::string> judge_variable(const Wait& wait, bootstrap::Leaver leaver);
  bootstrap::Leaver note_leaver();
  Ticks outlasts(const Wait& wait, int leaver);
  bool is_stuck(const std::vector<Wait*>& waits, bootstrap::Presence leaver);
  bool asks(int pe) const;

  Waits& waits_;
  Ticks first_report_;
  Ticks timeout_;
  bootstrap::Control* control_ = nullptr;
  Ticks now_{};
  Ticks last_able_{};  ///< When this PE last had a thread that might write.
  bool is_stuck_ = false;
  Ticks last_report_{};
  int reports_in_a_row_ = 0;
  std::map<int, Ticks> left_since_;
  bool has_warned_ = false;
};

}  // namespace isomem::host
