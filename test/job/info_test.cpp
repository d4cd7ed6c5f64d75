#include <nlohmann/json.hpp>

#include <fstream>

#include "job/scenario.h"

namespace {

using Json = nlohmann::json;

Json row_of(const Json& section, const std::string& name) {
  const auto found =
      std::ranges::find_if(section, [&](const Json& row) { return row["name"] == name; });
  return found == section.end() ? Json{} : *found;
}

}  // namespace

TEST_CASE("isomem-info shows settings as they were typed, and what is wrong with them", "[cpu]") {
  const Outcome info =
      shell(R"sh(ulimit -n 300; NVSHMEM_MAX_TEAMS=4 isomem_backend=cpu ISOMEM_BACKEND=tpu \
    ISOMEM_CLIQUE=$'a"b\\\xff' NVSHMEM_CUMEM_GRANULARITY=$' 2GiB\r' isomem-info --json)sh");
  REQUIRE(info.status == 0);
  const Json report = Json::parse(info.output);
  CHECK(row_of(report["settings"], "NVSHMEM_CUMEM_GRANULARITY")["value"] == "2GiB");
  CHECK(row_of(report["settings"], "ISOMEM_CLIQUE")["value"] == "a\"b\\\ufffd");
  CHECK(row_of(report["settings"], "ISOMEM_BACKEND")["unusable"] ==
        "ISOMEM_BACKEND is \"tpu\"; give one of cuda, cpu");
  CHECK(report["ignored"] == Json{"NVSHMEM_MAX_TEAMS"});
  CHECK_THAT(report["misspelt"][0].get<std::string>(),
             ContainsSubstring("the nearest is ISOMEM_BACKEND"));
  CHECK(row_of(report["plugins"], "pmix") == Json{{"name", "pmix"}});
  CHECK(row_of(report["platform"], "descriptors")["remedy"] == "ulimit -n 65536");
}

TEST_CASE("isomem-info says why a GPU or a plugin is unusable", "[cpu]") {
  const Outcome info =
      shell(R"sh(folder=$(mktemp -d); trap 'rm -r "$folder"' EXIT; mkdir "$folder/bin"
    cp "$TEST_BIN/isomem-info" "$folder/bin"; CUDA_VISIBLE_DEVICES= "$folder/bin/isomem-info")sh");
  CHECK(info.count("unusable: there is no usable GPU") == 1);
  CHECK(info.count("lib/isomem/pmix.so: cannot open") == 1);
}

TEST_CASE("as a job, isomem-info has one PE report every path") {
  const Outcome info = shell(testing_on_gpu() ? "isomem-run -n 4 isomem-info --json"
                                              : "isomem-run -n 4 --cpu isomem-info --json");
  REQUIRE(info.status == 0);
  const Json paths = Json::parse(info.output)["paths"];
  CHECK(paths.size() == 4);
  CHECK_THAT(paths[1].dump(),
             ContainsSubstring(testing_on_gpu() ? "PE 0" : "\"shared memory\":\"PE 0, 2-3\""));
}

TEST_CASE("the manual's table of settings is the library's", "[cpu]") {
  std::ifstream file(SOURCE_DIR "/docs/settings.md");
  CHECK_THAT(std::string(std::istreambuf_iterator<char>(file), {}),
             ContainsSubstring("\n\n" + shell("isomem-info --settings-table").output + "\n"));
}
