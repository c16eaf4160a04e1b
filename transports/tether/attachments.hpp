// One region, as its server knows this runtime to hold it on each rail.
#pragma once

#include <span>

#include "transports/tether/attachment.hpp"

namespace weft::tether {

class Attachments {
 public:
  static constexpr std::size_t max_rails = 8;

  enum class News { revoked, outdated, server_gone, path_changed };
  /// Runs under a tether's lock, and never after the destructor.
  using Listener = std::function<void(News, const std::string& text)>;

  /// Equal for the regions of one server that one provider carries on the same rails.
  struct Way {
    std::array<const Tether*, max_rails> tethers;
    std::size_t provider_hash;

    friend bool operator==(const Way&, const Way&) = default;
  };

  /// Sends `request` on every tether, and waits for the first in their order that agrees. The others join
  /// when they can. Throws the first one's weft::Error if none does.
  Attachments(std::span<const std::shared_ptr<Tether>> tethers, const Message& request,
              Clock::duration timeout, Listener listener, Parcel& reply);

  const Way& way() const noexcept { return way_; }
  std::size_t size() const noexcept { return size_; }
  Attachment& operator[](std::size_t rail) const noexcept { return *rails_[rail]; }

  /// As an Attachment's. The rails are asked for alike, so they agree.
  bool is_ordered() const noexcept { return rails_[0]->is_ordered(); }
  /// As an Attachment's, of any rail and of all.
  bool outdated() const noexcept;
  void retire() const noexcept;

 private:
  void on_news(std::size_t rail, Attachment::News news, const std::string& text);

  Way way_;
  const Listener listener_;
  const std::size_t size_;
  std::atomic<unsigned> attached_ = 0;  // a bit for each rail
  std::array<std::unique_ptr<Attachment>, max_rails> rails_;
};

}  // namespace weft::tether
