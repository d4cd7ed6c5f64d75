#include "common/library.h"
#include "common/machine.h"
#include "host/gpu_links.h"
#include "tools/report.h"

namespace isomem::tools {
namespace {

/// Adds what `look` finds to `row`, or else why it could not.
Json unless_unusable(Json row, const std::function<void(Json&)>& look) {
  try {
    look(row);
  } catch (const Error& error) {
    row["unusable"] = error.what();
  }
  return row;
}

Json list_settings() {
  Json rows = Json::array();
  for (const host::Setting& setting : host::all_settings()) {
    const std::string typed = host::typed_value(setting);
    rows.push_back(unless_unusable({{"name", setting.name},
                                    {"value", typed.empty() ? setting.fallback : typed},
                                    {"meaning", setting.meaning}},
                                   [&](Json& row) {
                                     if (typed.empty()) return;
                                     row["default"] = setting.fallback;
                                     host::Settings().apply(setting);
                                   }));
  }
  return rows;
}

Json list_gpus(const Machine& machine, const host::Settings& settings) try {
  int count = 0;
  check(driver().cuDeviceGetCount(&count), "count GPUs");
  Json rows = Json::array();
  for (CUdevice gpu = 0; gpu < count; ++gpu) {
    rows.push_back(unless_unusable({{"name", fmt::format("GPU {}", gpu)}}, [&](Json& row) {
      std::array<char, 128> model{};
      size_t bytes = 0;
      check(driver().cuDeviceGetName(model.data(), model.size(), gpu), "ask for its name");
      check(driver().cuDeviceTotalMem(&bytes, gpu), "ask for its memory");
      constexpr int dma_buf = 124;    // Named from CUDA 11.7 on,
      constexpr int multicast = 132;  // and from 12.1.
      const int major = attribute_of(gpu, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
      row.update({{"model", model.data()},
                  {"architecture",
                   fmt::format("sm_{}{}", major,
                               attribute_of(gpu, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR))},
                  {"memory_mib", bytes >> 20},
                  {"uuid", host::uuid_of(host::id_of(gpu))},
                  {"pci", pci_address_of(gpu)},
                  {"cores", to_string(allowed_cores_near(pci_address_of(gpu)))},
                  {"multicast", attribute_of(gpu, multicast) != 0},
                  {"dma_buf", attribute_of(gpu, dma_buf) != 0},
                  {"clique", host::clique_of(gpu)}});
      if (major < 7 ||
          attribute_of(gpu, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED) == 0)
        fail("Isomem needs sm_70 or later, and CUDA's virtual memory management");
      if (const auto nic = machine.nic_for(pci_address_of(gpu), settings.nics))
        row["nic"] = nic->name;
    }));
  }
  return rows;
} catch (const Error& error) {
  return Json::array({{{"name", "CUDA driver"}, {"unusable", error.what()}}});
}

Json list_nics(const Machine& machine, const host::Settings& settings) {
  Json rows = Json::array();
  for (const Nic& nic : machine.nics()) {
    rows.push_back(unless_unusable({{"name", nic.name}, {"pci", nic.pci}}, [&](Json&) {
      if (!nic.is_active) fail("the port is not active; check its cable and the subnet manager");
      if (!settings.nics.admits(nic.name)) fail("NVSHMEM_HCA_LIST leaves it out");
    }));
  }
  return rows;
}

Json describe_start(const bootstrap::Options& options) {
  return {unless_unusable(
              {{"name", "launcher"}},
              [&](Json& row) { row["value"] = name_of(bootstrap::detect_launcher(options)); }),
          unless_unusable({{"name", "interface"}}, [&](Json& row) {
            const auto [name, address] = choose_interface(options.interface);
            row.update({{"value", name}, {"address", address.to_string()}});
          })};
}

}  // namespace

Json take_inventory(const host::Settings& settings) {
  const Machine machine;
  return {
      {"version", NVSHMEM_VENDOR_STRING},
      {"settings", list_settings()},
      {"ignored", host::ignored_settings()},
      {"misspelt", host::misspelt_settings()},
      {"start", describe_start(settings.start)},
      {"gpus", list_gpus(machine, settings)},
      {"nics", list_nics(machine, settings)},
      {"plugins",
       Json::array({unless_unusable({{"name", "pmix"}}, [](Json&) { Library::plugin("pmix"); })})}};
}

}  // namespace isomem::tools
