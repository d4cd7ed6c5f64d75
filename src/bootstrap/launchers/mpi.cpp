// MPI and OpenSHMEM, through the library that the program has loaded. Isomem links neither, and
// needs none of their headers: the few handles that it uses are fixed by their ABIs.
#include <link.h>

#include <numeric>

#include "bootstrap/launchers/channel.h"
#include "bootstrap/launchers/environment.h"
#include "common/library.h"

namespace isomem::bootstrap {
namespace {

/// Looks in libraries that were opened privately too, as Python's extensions are. The program comes
/// first, because it may hold the only copy of a variable that is in use.
void* find_loaded(const char* name) {
  std::vector<std::string> files;
  const auto note = [](dl_phdr_info* object, size_t, void* list) {
    static_cast<std::vector<std::string>*>(list)->emplace_back(object->dlpi_name);
    return 0;
  };
  dl_iterate_phdr(note, &files);
  void* symbol = dlsym(RTLD_DEFAULT, name);
  for (auto file = files.begin(); symbol == nullptr && file != files.end(); ++file) {
    const std::unique_ptr<void, int (*)(void*)> object(
        dlopen(file->c_str(), RTLD_LAZY | RTLD_NOLOAD), dlclose);
    if (object) symbol = dlsym(object.get(), name);
  }
  return symbol;
}

template <class Result = int, class... Arguments>
Result call(const char* name, Arguments... arguments) {
  void* const function = find_loaded(name);
  if (function == nullptr)
    fail("no library of this program has {}; link the one that it starts from", name);
  return reinterpret_cast<Result (*)(Arguments...)>(function)(arguments...);
}

template <class... Arguments>
void call_mpi(const char* name, Arguments... arguments) {
  if (const int error = call(name, arguments...))
    fail("{} returned error {}; give a valid communicator that this process is in", name, error);
}

bool mpi_says(const char* question) {
  int answer = 0;
  call_mpi(question, &answer);
  return answer != 0;
}

template <class Handle>
class Mpi final : public Channel {
 public:
  Mpi(const void* communicator, Handle world, Handle byte)
      : communicator_(communicator == nullptr ? world : *static_cast<const Handle*>(communicator)),
        world_(world),
        byte_(byte) {
    call_mpi("MPI_Comm_rank", communicator_, &rank);
    call_mpi("MPI_Comm_size", communicator_, &size);
  }

  UniqueId broadcast(const UniqueId& id, std::chrono::milliseconds patience) override {
    const auto guard = give_up_after(patience, "a rank of the communicator");
    UniqueId copy = id;
    call_mpi("MPI_Bcast", &copy, int{sizeof(copy)}, byte_, 0, communicator_);
    return copy;
  }

  size_t group() const override {
    Handle own{};
    Handle all{};
    std::vector<int> ranks(size);
    std::iota(ranks.begin(), ranks.end(), 0);
    std::string in_world(size * sizeof(int), '\0');
    call_mpi("MPI_Comm_group", communicator_, &own);
    call_mpi("MPI_Comm_group", world_, &all);
    call_mpi("MPI_Group_translate_ranks", own, size, ranks.data(), all, in_world.data());
    call_mpi("MPI_Group_free", &own);
    call_mpi("MPI_Group_free", &all);
    const bool is_world = size == mpi_world_size() &&
                          std::memcmp(in_world.data(), ranks.data(), in_world.size()) == 0;
    return is_world ? 0 : std::hash<std::string>{}(in_world);
  }

 private:
  Handle communicator_;
  Handle world_;
  Handle byte_;
};

/// For a program that leaves it to NVSHMEM_BOOTSTRAP.
void load_mpi(std::initializer_list<const char*> files) {
  std::string causes;
  for (const char* file : files) {
    try {
      return static_cast<void>(Library(file, RTLD_GLOBAL));
    } catch (const Error& error) {
      causes += fmt::format("{}{}", causes.empty() ? "" : ", ", error.what());
    }
  }
  fail(
      "the program has no MPI, and none loads ({}); put it on LD_LIBRARY_PATH, or unset "
      "NVSHMEM_BOOTSTRAP",
      causes);
}

void start_mpi(std::chrono::milliseconds patience) {
  if (find_loaded("MPI_Init") == nullptr) {
    is_set("PMI_FD") ? load_mpi({"libmpi.so.12", "libmpich.so.12", "libmpi.so.40"})
                     : load_mpi({"libmpi.so.40", "libmpi.so.12", "libmpich.so.12"});
  }
  if (mpi_says("MPI_Finalized")) fail("MPI has been finalized; call init before MPI_Finalize");
  if (mpi_says("MPI_Initialized")) return;
  const auto guard = give_up_after(patience, "a rank of the MPI job");
  call_mpi("MPI_Init", nullptr, nullptr);
  at_clean_exit([] {
    if (!mpi_says("MPI_Finalized")) call("MPI_Finalize");
  });
}

class Shmem final : public Channel {
 public:
  Shmem() {
    rank = call("shmem_my_pe");
    size = call("shmem_n_pes");
  }

  UniqueId broadcast(const UniqueId& id, std::chrono::milliseconds patience) override {
    const auto guard = give_up_after(patience, "a PE of the OpenSHMEM job");
    auto* const shared = call<UniqueId*>("shmem_malloc", sizeof(id));
    if (shared == nullptr) fail("OpenSHMEM's heap is full; raise SHMEM_SYMMETRIC_SIZE");
    UniqueId copy = *shared = id;
    call<void>("shmem_barrier_all");
    call<void>("shmem_getmem", &copy, shared, sizeof(id), 0);
    call<void>("shmem_free", shared);  // It starts with a barrier.
    return copy;
  }
};

}  // namespace

bool mpi_has_started() { return find_loaded("MPI_Init") != nullptr && mpi_says("MPI_Initialized"); }

int mpi_world_size() {
  return mpi_has_started() && !mpi_says("MPI_Finalized") ? open_mpi(nullptr, {})->size : 0;
}

std::unique_ptr<Channel> open_mpi(const void* communicator, std::chrono::milliseconds patience) {
  start_mpi(patience);
  if (void* const world = find_loaded("ompi_mpi_comm_world"))
    return std::make_unique<Mpi<void*>>(communicator, world, find_loaded("ompi_mpi_byte"));
  // Intel's, Cray's and MVAPICH keep MPICH's ABI, of which this function is a part.
  if (find_loaded("MPIR_Dup_fn") != nullptr)
    return std::make_unique<Mpi<int>>(communicator, 0x44000000, 0x4c00010d);
  throw Error(NVSHMEMX_ERROR_NOT_SUPPORTED,
              "this MPI has the ABI of neither Open MPI nor MPICH; broadcast a unique ID with it, "
              "and init from that");
}

std::unique_ptr<Channel> open_shmem() { return std::make_unique<Shmem>(); }

}  // namespace isomem::bootstrap
