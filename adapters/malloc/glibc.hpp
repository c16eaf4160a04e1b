// What glibc exports without declaring.
#pragma once

#include <sys/types.h>

#include <cstddef>

namespace weft::glibc {

void* malloc(std::size_t size) noexcept __asm__("__libc_malloc");
void* calloc(std::size_t count, std::size_t size) noexcept __asm__("__libc_calloc");
void* memalign(std::size_t alignment, std::size_t size) noexcept __asm__("__libc_memalign");
void* realloc(void* block, std::size_t size) noexcept __asm__("__libc_realloc");
void free(void* block) noexcept __asm__("__libc_free");

pid_t fork() noexcept __asm__("__fork");
/// pthread_atfork, whose handlers would be dropped when their library's destructors run.
int register_atfork(void (*prepare)(), void (*parent)(), void (*child)(), void* library) noexcept
    __asm__("__register_atfork");

/// The recursive lock on the list of streams.
void lock_streams() noexcept __asm__("_IO_list_lock");
void unlock_streams() noexcept __asm__("_IO_list_unlock");
void reset_streams_lock() noexcept __asm__("_IO_list_resetlock");

}  // namespace weft::glibc

#define WEFT_EXPORT __attribute__((visibility("default")))
