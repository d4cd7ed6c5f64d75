// Every put and get, for every type, from every scope.
#include "api/support.h"

namespace {

ISOMEM_RMA_TYPES(DEFINE_RMA)

#define DEFINE_SIZED(bits)                \
  struct sized_##bits {                   \
    struct alignas((bits) / 8) T {        \
      char bytes[(bits) / 8];             \
    };                                    \
    TRANSFER_CALLS(put##bits, get##bits)  \
    GROUP_CALL(iput, iput##bits, ON_HOST) \
    GROUP_CALL(iget, iget##bits, ON_HOST) \
  };
ISOMEM_RMA_WIDTHS(DEFINE_SIZED)

constexpr size_t count = 37;
constexpr size_t slot = 3 * count;  // Elements of the destination for each call.
enum Call { put, put_nbi, put_signal, put_signal_nbi, get, get_nbi, iput, iget, calls };

template <class Api>
constexpr bool has_signal(Scope scope) {
  // NVIDIA's library lacks the host forms, and the 16-bit group forms.
  const bool lacking = scope == Scope::host || (std::is_same_v<Api, sized_16> && in_kernel(scope));
  return is_isomem || !lacking;
}

template <class Api, class T = typename Api::T>
struct Transfers : Body {
  T* dest;
  const T* source;
  uint64_t* signals;
  int pe;

  template <class Where>
  ANYWHERE void operator()(Where at) const {
    Api::put(at, dest + put * slot, source, count, pe);
    Api::put_nbi(at, dest + put_nbi * slot, source, count, pe);
    Api::get(at, dest + get * slot, source, count, pe);
    Api::get_nbi(at, dest + get_nbi * slot, source, count, pe);
    Api::iput(at, dest + iput * slot, source, 3, 2, count, pe);
    Api::iget(at, dest + iget * slot, source, 3, 2, count, pe);
    if constexpr (signals_at<Where::value>) {
      Api::put_signal(at, dest + put_signal * slot, source, count, signals, 7, NVSHMEM_SIGNAL_SET,
                      pe);
      Api::put_signal_nbi(at, dest + put_signal_nbi * slot, source, count, signals + 1, 7,
                          NVSHMEM_SIGNAL_ADD, pe);
    }
    untyped::quiet(at.single());
  }

  template <Scope scope>
  static constexpr bool signals_at = has_signal<Api>(scope);
};

template <class Api, class T = typename Api::T>
void check_transfers(const char* name) {
  constexpr size_t width = sizeof(T);
  const Symmetric<uint8_t> source(pattern(me(), slot * width));
  const auto sent = pattern(previous_pe(), slot * width);
  const auto fetched = pattern(next_pe(), slot * width);
  for (const Scope scope : scopes()) {
    CAPTURE(name, name_of(scope));
    const Symmetric<uint8_t> dest(calls * slot * width);
    const Symmetric<uint64_t> signals(std::vector<uint64_t>{100, 100});
    run(scope,
        Transfers<Api>{
            {}, reinterpret_cast<T*>(+dest), reinterpret_cast<T*>(+source), signals, next_pe()});

    std::vector<uint8_t> expected(calls * slot * width);
    for (size_t call = 0; call < calls; ++call) {
      if ((call == put_signal || call == put_signal_nbi) && !has_signal<Api>(scope)) continue;
      const auto& from = call == get || call == get_nbi || call == iget ? fetched : sent;
      const bool strided = call == iput || call == iget;
      for (size_t i = 0; i < count; ++i) {
        std::memcpy(&expected[(call * slot + (strided ? 3 * i : i)) * width],
                    &from[(strided ? 2 * i : i) * width], width);
      }
    }
    CHECK(dest.read() == expected);
    if (has_signal<Api>(scope)) CHECK(signals.read() == std::vector<uint64_t>{7, 107});
  }
}

/// Reads the middle element from the next PE, and writes it to the middle of that PE's `dest`.
template <class Api, class T = typename Api::T>
struct Element : Body {
  static constexpr bool has(Scope scope) {
    // NVIDIA's kernels do not link with these three types.
    const bool links = is_isomem || !(std::is_same_v<T, signed char> || std::is_class_v<T>);
    return !in_kernel(scope) || (scope == Scope::thread && links);
  }
  T* dest;
  const T* source;
  int pe;

  template <class Where>
  ANYWHERE void operator()(Where at) const {
    Api::p(at, dest + 1, Api::g(at, source + 1, pe), pe);
  }
};

template <class Api, class T = typename Api::T>
void check_element() {
  const char* const name = Api::name;
  auto expected = pattern(me(), 3 * sizeof(T));
  const Symmetric<uint8_t> source(expected);
  std::fill_n(expected.begin(), sizeof(T), 0);
  std::fill_n(expected.rbegin(), sizeof(T), 0);
  for (const Scope scope : scopes({Scope::thread, Scope::host, Scope::stream})) {
    CAPTURE(name, name_of(scope));
    const Symmetric<uint8_t> dest(expected.size());
    const Element<Api> element{
        {}, reinterpret_cast<T*>(+dest), reinterpret_cast<T*>(+source), next_pe()};
    if (run(scope, element)) CHECK(dest.read() == expected);
  }
}

}  // namespace

TEST_CASE("puts and gets of every type"){
#define CHECK_TYPE(TN, T) check_transfers<rma_##TN>(#TN);
    ISOMEM_RMA_TYPES(CHECK_TYPE)}

TEST_CASE("puts and gets of every width"){
#define CHECK_WIDTH(bits) check_transfers<sized_##bits>(#bits);
    ISOMEM_RMA_WIDTHS(CHECK_WIDTH)}

TEST_CASE("p and g of every type") {
#define CHECK_ELEMENT(TN, T) check_element<rma_##TN>();
  ISOMEM_RMA_TYPES(CHECK_ELEMENT)
}
