// The one table of types. The API, the library's exports and the tests are all stamped from it:
// each list calls X(name, type) once per member.
#pragma once

// clang-format off
#define ISOMEM_AMO_BITWISE_TYPES(X) \
  X(uint, unsigned int) X(ulong, unsigned long) X(ulonglong, unsigned long long) \
  X(int32, int32_t) X(int64, int64_t) X(uint32, uint32_t) X(uint64, uint64_t)

#define ISOMEM_AMO_STANDARD_TYPES(X) ISOMEM_AMO_BITWISE_TYPES(X) \
  X(int, int) X(long, long) X(longlong, long long) X(size, size_t) X(ptrdiff, ptrdiff_t)

#define ISOMEM_AMO_EXTENDED_TYPES(X) ISOMEM_AMO_STANDARD_TYPES(X) X(float, float) X(double, double)

#define ISOMEM_AMO_FLOAT_TYPES(X) ISOMEM_IF_CXX(X(half, half)) X(float, float) X(double, double)

#define ISOMEM_WAIT_TYPES(X) ISOMEM_AMO_STANDARD_TYPES(X) X(short, short) X(ushort, unsigned short)

#define ISOMEM_REDUCE_BITWISE_TYPES(X) ISOMEM_AMO_BITWISE_TYPES(X) \
  X(uchar, unsigned char) X(ushort, unsigned short) X(int8, int8_t) X(int16, int16_t) \
  X(uint8, uint8_t) X(uint16, uint16_t) X(size, size_t)

#define ISOMEM_REDUCE_STANDARD_TYPES(X) ISOMEM_REDUCE_BITWISE_TYPES(X) ISOMEM_AMO_FLOAT_TYPES(X) \
  ISOMEM_IF_CXX(X(bfloat16, __nv_bfloat16)) X(char, char) X(schar, signed char) X(short, short) \
  X(int, int) X(long, long) X(longlong, long long)

#define ISOMEM_RMA_TYPES(X) ISOMEM_REDUCE_STANDARD_TYPES(X) X(ptrdiff, ptrdiff_t)

// The widths, in bits, of the untyped calls.
#define ISOMEM_RMA_WIDTHS(X) X(8) X(16) X(32) X(64) X(128)
// clang-format on

// C has no 16-bit floating-point types.
#ifdef __cplusplus
#define ISOMEM_IF_CXX(entry) entry
#else
#define ISOMEM_IF_CXX(entry)
#endif
