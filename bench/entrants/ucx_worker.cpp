#include "bench/entrants/ucx_worker.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <sstream>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "bench/harness/patience.hpp"

namespace weft::bench {
namespace {

/// UCX reads its settings from the environment, which the MPI jobs inherit later.
class Variables {
 public:
  explicit Variables(const std::vector<std::string>& settings) {
    for (const std::string& setting : settings) {
      const std::size_t equals = setting.find('=');
      base::set_variable(names_.emplace_back(setting, 0, equals).c_str(), &setting[equals + 1]);
    }
  }
  Variables(const Variables&) = delete;
  Variables& operator=(const Variables&) = delete;
  ~Variables() {
    for (const std::string& name : names_) unsetenv(name.c_str());
  }

 private:
  std::vector<std::string> names_;
};

std::string text_of(const void* bytes, std::size_t size) {
  const auto* first = static_cast<const unsigned char*>(bytes);
  return fmt::format("{} {}", size, fmt::join(first, first + size, " "));
}

std::vector<unsigned char> read_bytes(std::istream& text) {
  std::size_t size = 0;
  text >> size;
  std::vector<unsigned char> bytes;
  for (unsigned byte = 0; bytes.size() < size && text >> byte;)
    bytes.push_back(static_cast<unsigned char>(byte));
  return bytes;
}

}  // namespace

const Ucp& Ucp::get() {
  static const Ucp loaded = [] {
    // It would take over signals and `mmap` for every entrant in this process.
    const Variables quiet(
        {"UCX_ERROR_SIGNALS=", "UCX_DEBUG_SIGNO=0", "UCX_MEM_EVENTS=n", "UCX_WARN_UNUSED_ENV_VARS=n"});
    return Ucp("libucp.so.0", "libucx0", Errc::no_path);
  }();
  return loaded;
}

UcxWorker::UcxWorker(const std::vector<std::string>& settings) {
  const Variables variables(settings);
  const ucp_params_t features{.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_RMA};
  check(ucp_.ucp_init_version(UCP_API_MAJOR, UCP_API_MINOR, &features, nullptr, &context_), "ucp_init");
  const ucp_worker_params_t alone{.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                  .thread_mode = UCS_THREAD_MODE_SINGLE};
  const ucs_status_t status = ucp_.ucp_worker_create(context_, &alone, &worker_);
  if (status != UCS_OK) close();
  check(status, "ucp_worker_create");
}

void UcxWorker::close() noexcept {
  if (key_ != nullptr) ucp_.ucp_rkey_destroy(key_);
  if (worker_ != nullptr) ucp_.ucp_worker_destroy(worker_);
  if (exposed_ != nullptr) ucp_.ucp_mem_unmap(context_, exposed_);
  ucp_.ucp_cleanup(context_);
}

void UcxWorker::check(ucs_status_t status, const char* call) const {
  if (status != UCS_OK) base::fail(Errc::system, "UCX: {}: {}", call, ucp_.ucs_status_string(status));
}

std::string UcxWorker::expose(std::byte* memory, std::size_t size) {
  const ucp_mem_map_params_t range{.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS |
                                                 UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                                                 UCP_MEM_MAP_PARAM_FIELD_FLAGS,
                                   .address = memory,
                                   .length = size,
                                   .flags = memory == nullptr ? unsigned{UCP_MEM_MAP_ALLOCATE} : 0};
  check(ucp_.ucp_mem_map(context_, &range, &exposed_), "ucp_mem_map");
  ucp_mem_attr_t mapped{.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS};
  check(ucp_.ucp_mem_query(exposed_, &mapped), "ucp_mem_query");
  std::string line = std::to_string(reinterpret_cast<std::uintptr_t>(mapped.address));

  ucp_address_t* address = nullptr;
  check(ucp_.ucp_worker_get_address(worker_, &address, &size), "ucp_worker_get_address");
  line += ' ' + text_of(address, size);
  ucp_.ucp_worker_release_address(worker_, address);

  void* key = nullptr;
  check(ucp_.ucp_rkey_pack(context_, exposed_, &key, &size), "ucp_rkey_pack");
  line += ' ' + text_of(key, size);
  ucp_.ucp_rkey_buffer_release(key);
  return line;
}

void UcxWorker::connect(const std::string& line) {
  std::istringstream fields(line);
  fields >> base_;
  const auto address = read_bytes(fields);
  const ucp_ep_params_t peer{.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                             .address = reinterpret_cast<const ucp_address_t*>(address.data())};
  check(ucp_.ucp_ep_create(worker_, &peer, &endpoint_), "ucp_ep_create");
  check(ucp_.ucp_ep_rkey_unpack(endpoint_, read_bytes(fields).data(), &key_), "ucp_ep_rkey_unpack");
}

std::byte* UcxWorker::mapping() const {
  void* local = nullptr;
  check(ucp_.ucp_rkey_ptr(key_, base_, &local), "ucp_rkey_ptr");
  return static_cast<std::byte*>(local);
}

void UcxWorker::await_pending(ucs_status_ptr_t request) {
  if (UCS_PTR_IS_ERR(request)) check(UCS_PTR_STATUS(request), "posting an operation");
  ucs_status_t status = UCS_OK;
  for (Patience patience; (status = ucp_.ucp_request_check_status(request)) == UCS_INPROGRESS;
       patience.spend())
    poll();
  ucp_.ucp_request_free(request);
  check(status, "an operation failed");
}

void UcxWorker::abandon(ucs_status_ptr_t request) {
  if (UCS_PTR_IS_ERR(request)) check(UCS_PTR_STATUS(request), "posting an operation");
  ucp_.ucp_request_free(request);
}

}  // namespace weft::bench
