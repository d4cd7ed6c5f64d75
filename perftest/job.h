// Starting a job and reaching its memory, in the same way for Isomem and for NVIDIA's library.
#pragma once

#include <nvshmem.h>
#include <nvshmemx.h>
#include <sys/stat.h>

#include <chrono>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <string>
#include <thread>

namespace harness {

#ifdef ISOMEM_VERSION
inline constexpr bool is_isomem = true;
inline bool on_gpu() { return isomem_uses_gpu() != 0; }
#else
inline constexpr bool is_isomem = false;
inline bool on_gpu() { return true; }
#endif

inline void require(cudaError_t error) {
  if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
}

/// Copies to or from the heap with no help from the library under test.
inline void copy_bytes(void* dest, const void* source, size_t bytes) {
  if (on_gpu()) {
    require(cudaMemcpy(dest, source, bytes, cudaMemcpyDefault));
    require(cudaStreamSynchronize(nullptr));
  } else if (bytes != 0) {
    std::memcpy(dest, source, bytes);
  }
}

/// Everything that comes before init. NVIDIA's library does not know isomem-run, so under that the
/// PEs of both libraries pass a unique ID through a folder that only their user can open.
class Launch {
 public:
  Launch() : rank_(number("ISOMEM_RANK", 0)), size_(number("ISOMEM_SIZE", 0)) {
    if (size_ == 0) return;
    choose_gpu(rank_);
    const auto name = std::hash<std::string>{}(std::getenv("ISOMEM_JOB_ID"));
    folder_ = std::filesystem::temp_directory_path() / ("isomem-job-" + std::to_string(name));
    setenv("NVSHMEM_BOOTSTRAP_UID_SOCK_IFNAME", "lo", 0);
    if (rank_ == 0) nvshmemx_get_uniqueid(&id_);
    share_id();
    nvshmemx_set_attr_uniqueid_args(rank_, size_, &id_, &attributes_);
  }

  void init() {
    if (size_ == 0) {
      nvshmem_init();
      choose_gpu(nvshmem_team_my_pe(NVSHMEMX_TEAM_NODE));
      return nvshmem_barrier_all();
    }
    nvshmemx_init_attr(NVSHMEMX_INIT_WITH_UNIQUEID, &attributes_);
    if (rank_ == 0) std::filesystem::remove_all(folder_);
  }

 private:
  static void choose_gpu(int rank_on_node) {
    if (int gpus = 0; cudaGetDeviceCount(&gpus) == cudaSuccess) {
      require(cudaSetDevice(rank_on_node % gpus));
      require(cudaFree(nullptr));
    }
  }

  static int number(const char* variable, int fallback) {
    const char* const text = std::getenv(variable);
    return text == nullptr ? fallback : std::stoi(text);
  }

  void await(const std::string& file) const {
    while (!std::filesystem::exists(folder_ / file)) std::this_thread::yield();
  }

  /// All PEs leave at about the same time, so that init can be timed.
  void share_id() {
    if (rank_ == 0) {
      if (mkdir(folder_.c_str(), S_IRWXU) != 0)
        throw std::runtime_error("cannot create " + folder_.string());
      std::ofstream(folder_ / "id").write(reinterpret_cast<char*>(&id_), sizeof(id_));
    } else {
      await("0");
      std::ifstream(folder_ / "id").read(reinterpret_cast<char*>(&id_), sizeof(id_));
    }
    std::ofstream(folder_ / std::to_string(rank_)).close();
    for (int pe = 0; pe < size_; ++pe) await(std::to_string(pe));
  }

  int rank_;
  int size_;
  std::filesystem::path folder_;
  nvshmemx_uniqueid_t id_ = NVSHMEMX_UNIQUEID_INITIALIZER;
  nvshmemx_init_attr_t attributes_ = NVSHMEMX_INIT_ATTR_INITIALIZER;
};

}  // namespace harness
