// The proxy's part in a collective whose team spans islands. core/islands.h has the kernel's.
#pragma once

#include "host/layout.h"
#include "host/reach.h"
#include "transport/mail.h"
#include "transport/task.h"

namespace isomem::host {

struct Crossing {
  transport::Mail& mail;
  transport::Wire& wire;
  transport::Mover& mover;
  const core::State& state;  ///< The host's.
  const Reach& reach;
};

transport::Task cross_islands(Crossing means, std::shared_ptr<const Layout> layout,
                              core::queue::Request request);

}  // namespace isomem::host
