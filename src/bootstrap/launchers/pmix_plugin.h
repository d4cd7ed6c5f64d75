// The interface of the PMIx plugin. It is a plugin so that only jobs which use PMIx need its
// library.
#pragma once

#include <cstddef>

extern "C" {

/// Each call returns null, or the cause of its failure.
struct IsomemPmix {
  const char* (*open)(int* rank, int* size);
  /// Makes rank 0's text, which is null-terminated in `room` bytes, everyone's.
  const char* (*broadcast)(char* text, size_t room);
  void (*close)();
};

/// The number in the name changes with the structure.
extern __attribute__((visibility("default"))) const IsomemPmix isomem_pmix_1;
}
