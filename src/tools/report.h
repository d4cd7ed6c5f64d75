// The parts of what isomem-info reports.
#pragma once

#include <nlohmann/json.hpp>

#include <filesystem>

#include "host/settings.h"

namespace isomem::tools {

using Json = nlohmann::ordered_json;

/// The settings, and this node's GPUs, NICs and plugins, with why any is unusable.
Json take_inventory(const host::Settings& settings);

/// What slows or stops jobs on this node, each with its remedy. It only reads, below `root`.
Json check_platform(const Json& inventory, const std::filesystem::path& root = "/");

/// Joins the job, and tests the path from every PE to every other. PE 0 gets a row for each PE, and
/// the others get null.
Json test_paths();

}  // namespace isomem::tools
