// Stands in for one of weft's own agents, so that the rest of the service leases from any vendor's pool
// alike.
#pragma once

#include "control/service/foreign/catalogue.hpp"

namespace weft::control {

/// It takes the orders of PoolAgent, and carries them out as works: a chunk or a volume, and for each lease a
/// zone where the fabric has switches, and a connection.
class Envoy final : public AgentLink {
 public:
  struct Staff {
    Loop& loop;
    Atlas& atlas;
    Works& works;
    const Catalogue& catalogue;
  };

  Envoy(const Staff& staff, std::string source, Origin origin, std::string method,
        std::chrono::nanoseconds timeout)
      : AgentLink(staff.loop, std::move(origin), std::move(method), timeout),
        staff_(staff),
        source_(std::move(source)) {}

  void consult(Call call, Done done) override;

 private:
  void check(bool fence, const Reply& reply);
  void verify(std::vector<std::string> paths, const Reply& reply);
  Json inventory();
  std::vector<std::string> own_chunks() const;

  void make_chunk(const Fields& order, const Reply& reply);
  std::uint64_t free_offset(const Offering& offering, std::uint64_t size_bytes) const;
  void adopt_chunk(const std::string& path, const Json& made);
  void connect(const Json& order, const Reply& reply);
  base::Descriptor descriptor_for(const Offering& offering, const Work& chunk, const std::string& initiator,
                                  bool writable) const;
  void release(const std::string& path, const Reply& reply);
  std::shared_ptr<Envoy> self() { return std::static_pointer_cast<Envoy>(shared_from_this()); }

  Staff staff_;
  std::string source_;
  std::uint64_t fences_ = 0;
};

}  // namespace weft::control
