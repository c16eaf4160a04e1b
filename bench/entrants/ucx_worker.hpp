// A UCP worker, set up by hand for one thread that polls.
#pragma once

#include <ucp/api/ucp.h>

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/shared_library.hpp"

namespace weft::bench {

struct Ucp : base::SharedLibrary {
  /// Throws if it is not installed.
  static const Ucp& get();

  using SharedLibrary::SharedLibrary;

  WEFT_IMPORT(ucp_cleanup);
  WEFT_IMPORT(ucp_ep_create);
  WEFT_IMPORT(ucp_ep_flush_nbx);
  WEFT_IMPORT(ucp_ep_rkey_unpack);
  WEFT_IMPORT(ucp_get_nbx);
  WEFT_IMPORT(ucp_get_version_string);
  WEFT_IMPORT(ucp_init_version);
  WEFT_IMPORT(ucp_mem_map);
  WEFT_IMPORT(ucp_mem_query);
  WEFT_IMPORT(ucp_mem_unmap);
  WEFT_IMPORT(ucp_put_nbx);
  WEFT_IMPORT(ucp_request_check_status);
  WEFT_IMPORT(ucp_request_free);
  WEFT_IMPORT(ucp_rkey_buffer_release);
  WEFT_IMPORT(ucp_rkey_destroy);
  WEFT_IMPORT(ucp_rkey_pack);
  WEFT_IMPORT(ucp_rkey_ptr);
  WEFT_IMPORT(ucp_worker_create);
  WEFT_IMPORT(ucp_worker_destroy);
  WEFT_IMPORT(ucp_worker_get_address);
  WEFT_IMPORT(ucp_worker_progress);
  WEFT_IMPORT(ucp_worker_release_address);
  WEFT_IMPORT(ucs_status_string);
};

/// Either end.
class UcxWorker {
 public:
  /// The settings are UCX's variables, as NAME=VALUE.
  explicit UcxWorker(const std::vector<std::string>& settings);
  UcxWorker(const UcxWorker&) = delete;
  UcxWorker& operator=(const UcxWorker&) = delete;
  ~UcxWorker() { close(); }

  /// Lets peers reach the memory or, if it is null, as much that UCX allocates. Returns one line of text
  /// for their `connect`.
  std::string expose(std::byte* memory, std::size_t size);
  void poll() { ucp_.ucp_worker_progress(worker_); }

  void connect(const std::string& line);
  /// The peer's memory, where UCX has mapped it.
  std::byte* mapping() const;

  void get(std::uint64_t offset, std::span<std::byte> buffer) {
    await(ucp_.ucp_get_nbx(endpoint_, buffer.data(), buffer.size(), base_ + offset, key_, &plain));
  }
  /// It is visible, and its buffer free, after the next `flush`.
  void put(std::uint64_t offset, std::span<const std::byte> bytes) {
    ucs_status_ptr_t request =
        ucp_.ucp_put_nbx(endpoint_, bytes.data(), bytes.size(), base_ + offset, key_, &plain);
    if (request != nullptr) abandon(request);
  }
  void flush() { await(ucp_.ucp_ep_flush_nbx(endpoint_, &plain)); }

 private:
  static constexpr ucp_request_param_t plain{};

  void check(ucs_status_t status, const char* call) const;
  void await(ucs_status_ptr_t request) {
    if (request != nullptr) await_pending(request);
  }
  void await_pending(ucs_status_ptr_t request);
  void abandon(ucs_status_ptr_t request);
  void close() noexcept;

  const Ucp& ucp_ = Ucp::get();
  ucp_context_h context_ = nullptr;
  ucp_worker_h worker_ = nullptr;
  ucp_mem_h exposed_ = nullptr;
  ucp_ep_h endpoint_ = nullptr;  // ends with the worker
  ucp_rkey_h key_ = nullptr;
  std::uint64_t base_ = 0;
};

}  // namespace weft::bench
