#pragma once

#include <memory>
#include <vector>

#include "../../include/isomem/c/types.h"  // By path, so that NVIDIA's build can use the table too.
#include "modules.h"
#include "scoped_calls.h"
#include "support/catch.h"

using namespace harness;

inline int me() { return nvshmem_my_pe(); }
inline int n_pes() { return nvshmem_n_pes(); }
inline int next_pe() { return (me() + 1) % n_pes(); }
inline int previous_pe() { return (me() + n_pes() - 1) % n_pes(); }

inline bool all_are_mapped() { return nvshmem_team_n_pes(NVSHMEM_TEAM_SHARED) == n_pes(); }
/// For litmus tests, whose rounds take far longer over a network, and most of all where the
/// software NIC works on a GPU's memory.
inline int rounds_of(int most) {
  if (all_are_mapped()) return most;
  return most / (on_gpu() && getenv("NVSHMEM_IB_ENABLE_IBGDA") != nullptr ? 250 : 20);
}

/// A symmetric array, which all PEs have filled by the time the constructor returns.
template <class T>
class Symmetric {
 public:
  explicit Symmetric(size_t count) : Symmetric(std::vector<T>(count)) {}
  explicit Symmetric(const std::vector<T>& values)
      : count_(values.size()), data_(static_cast<T*>(nvshmem_malloc(count_ * sizeof(T)))) {
    assign(values);
  }
  Symmetric(const Symmetric&) = delete;
  Symmetric& operator=(const Symmetric&) = delete;
  ~Symmetric() {
    if (std::uncaught_exceptions() == 0) nvshmem_free(data_);
  }

  operator T*() const { return data_; }  // NOLINT(google-explicit-constructor)

  void assign(const std::vector<T>& values) {
    nvshmem_barrier_all();
    copy_bytes(data_, values.data(), count_ * sizeof(T));
    nvshmem_barrier_all();
  }

  std::vector<T> read() const {
    std::vector<T> values(count_);
    copy_bytes(values.data(), data_, count_ * sizeof(T));
    return values;
  }

 private:
  size_t count_;
  T* data_;
};

/// Zeroed memory that both the host and a kernel can use.
template <class T>
std::shared_ptr<T[]> visible(size_t count) {
  if (!on_gpu()) return std::shared_ptr<T[]>(new T[count]{});
  T* data = nullptr;
  require(cudaMallocHost(&data, count * sizeof(T)));
  std::memset(static_cast<void*>(data), 0, count * sizeof(T));
  return {data, cudaFreeHost};
}

inline cudaStream_t test_stream() {
  static cudaStream_t stream = nullptr;
  if (stream == nullptr && on_gpu())
    require(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

/// Those of `wanted` that the backend has: the CPU backend runs no kernels.
inline std::vector<Scope> scopes(std::vector<Scope> wanted = {Scope::thread, Scope::warp,
                                                              Scope::block, Scope::host,
                                                              Scope::stream}) {
  if (!on_gpu())
    wanted.erase(std::remove_if(wanted.begin(), wanted.end(), in_kernel), wanted.end());
  return wanted;
}

inline const char* name_of(Scope scope) { return scope_names.at(static_cast<size_t>(scope)); }

/// Completes all that every PE has issued.
inline void settle() {
  if (on_gpu()) require(cudaDeviceSynchronize());
  nvshmem_barrier_all();
}

// For bodies whose calls NVIDIA's library has only in kernels.
#ifdef ISOMEM_VERSION
#define ANYWHERE_IN_ISOMEM ANYWHERE
#else
#define ANYWHERE_IN_ISOMEM __device__
#endif

/// The base of what `run` runs. `has` keeps forms that do not exist from being compiled.
struct Body {
  static constexpr bool has(Scope /*scope*/) { return true; }
};

// clang hoists more out of loops than nvcc, into more registers than the largest block has.
#ifdef __clang__
#define FITS_ANY_BLOCK __launch_bounds__(1024)
#else
#define FITS_ANY_BLOCK
#endif

template <class Where, class B>
__global__ void FITS_ANY_BLOCK run_kernel(B body) {
  body(Where{});
}

/// Has one group on every PE call `body(at)`, and settles. False if there is no such form.
template <class B>
bool run(Scope scope, B body, dim3 block = 96) {
  if (!B::has(scope)) return false;
  with_scope(scope, test_stream(), [&](auto at) {
    using Where = decltype(at);
    if constexpr (!B::has(Where::value)) {
      return;
    } else if constexpr (in_kernel(Where::value)) {
      run_kernel<Where>
          <<<1, scope == Scope::block ? block : dim3(scope == Scope::warp ? 32 : 1)>>>(body);
      require(cudaGetLastError());
    } else {
      body(at);
      untyped::quiet(at);
    }
  });
  settle();
  return true;
}

/// Bytes that differ by PE and by place, and are never 0.
inline std::vector<uint8_t> pattern(int pe, size_t bytes) {
  std::vector<uint8_t> values(bytes);
  for (size_t i = 0; i < bytes; ++i)
    values[i] = static_cast<uint8_t>(1 + (i * 7 + i / 251 + size_t{41} * pe) % 63);
  return values;
}

/// The size, if there is none. Unlike a comparison of vectors, it prints briefly.
template <class T>
size_t first_difference(const std::vector<T>& found, const std::vector<T>& expected) {
  const auto same = [](T a, T b) {
    if constexpr (std::is_class_v<T>) {
      return static_cast<float>(a) == static_cast<float>(b);
    } else {
      return a == b;
    }
  };
  return std::mismatch(found.begin(), found.end(), expected.begin(), same).first - found.begin();
}

/// Counts checks that fail where Catch cannot run, and keeps the line of the first.
struct Verdict {
  int failed_line;
  int checks;
};
#define EXPECT(verdict, condition)                                                      \
  do {                                                                                  \
    ++(verdict)->checks;                                                                \
    if (!(condition) && (verdict)->failed_line == 0) (verdict)->failed_line = __LINE__; \
  } while (false)
#define CHECK_VERDICT(verdict)            \
  do {                                    \
    CHECK((verdict)[0].failed_line == 0); \
    CHECK((verdict)[0].checks > 0);       \
  } while (false)
