/* What a call can answer. */
#pragma once

#ifdef __cplusplus
#define WEFT_API extern "C" __attribute__((visibility("default")))
/* As in C, any number is then a value of the enumeration, and so can be checked. */
#define WEFT_ENUM_BASE : unsigned
#else
#define WEFT_API __attribute__((visibility("default")))
#define WEFT_ENUM_BASE
#endif

/* X(C name, C++ name, number, text). The numbers also cross the wire, so they never change. */
#define WEFT_STATUS_TABLE(X)                                                                       \
  X(INVALID_ARGUMENT, invalid_argument, 1, "an argument is not valid")                             \
  X(BAD_CONFIGURATION, bad_configuration, 2, "the configuration is not valid")                     \
  X(UNSUPPORTED, unsupported, 3, "the region or the peer does not offer this")                     \
  X(LIMIT_EXCEEDED, limit_exceeded, 4, "a stated limit is exceeded")                               \
  X(OUT_OF_RANGE, out_of_range, 5, "the range ends outside the region")                            \
  X(OVERFLOW, overflow, 6, "count times stride overflows 64 bits")                                 \
  X(BAD_POINTER, bad_pointer, 7, "an offset that the chain loaded points outside the region")      \
  X(MISALIGNED, misaligned, 8, "an atomic's offset, or exposed memory, is not aligned")            \
  X(READ_ONLY, read_only, 9, "the region is held read-only")                                       \
  X(CONDITION_FAILED, condition_failed, 10, "a condition that the chain requires is false")        \
  X(REPEAT_EXHAUSTED, repeat_exhausted, 11, "a repeat reached its bound without breaking")         \
  X(MALFORMED, malformed, 12, "a program, message or descriptor is malformed")                     \
  X(BUSY, busy, 13, "the queue or the inbox is full; reap, or try again")                          \
  X(CANCELLED, cancelled, 14, "an operation that this one was fenced behind failed")               \
  X(TIMED_OUT, timed_out, 15, "timed out")                                                         \
  X(PEER_LOST, peer_lost, 16, "peer lost")                                                         \
  X(LEASE_ENDED, lease_ended, 17, "the lease has ended")                                           \
  X(STALE_EPOCH, stale_epoch, 18, "the region's descriptor is out of date")                        \
  X(POOL_FULL, pool_full, 19, "no pool has enough free memory")                                    \
  X(QUOTA_REACHED, quota_reached, 20, "the quota is reached")                                      \
  X(NAMES_FULL, names_full, 21, "the table of names is full")                                      \
  X(OUT_OF_MEMORY, out_of_memory, 22, "out of memory")                                             \
  X(NOT_FOUND, not_found, 23, "there is nothing of that name")                                     \
  X(NAME_TAKEN, name_taken, 24, "the name is taken")                                               \
  X(DENIED, denied, 25, "the credentials were refused")                                            \
  X(SERVICE_UNAVAILABLE, service_unavailable, 26, "the service cannot be reached")                 \
  X(NO_PATH, no_path, 27, "no path to the region is open")                                         \
  X(FORKED, forked, 28, "the handle belongs to the parent process; open a runtime after the fork") \
  X(SYSTEM, system, 29, "the operating system or a library failed")                                \
  X(DEVICE, device, 30, "the storage target has failed the command")

#define WEFT_STATUS_ENUMERATOR(NAME, name, number, text) WEFT_ERROR_##NAME = (number),
typedef enum weft_status WEFT_ENUM_BASE {
  WEFT_OK = 0,
  WEFT_STATUS_TABLE(WEFT_STATUS_ENUMERATOR) WEFT_STATUS_MAX = 0xffff
} weft_status;
#undef WEFT_STATUS_ENUMERATOR

/* A few words on a status. The text is static. */
WEFT_API const char* weft_status_text(weft_status status);

/* The status and the sentence of this thread's last failed set-up call or allocation. The sentence is valid
 * until its next one fails. */
WEFT_API weft_status weft_last_status(void);
WEFT_API const char* weft_last_error(void);
