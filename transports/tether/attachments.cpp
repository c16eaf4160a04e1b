#include "transports/tether/attachments.hpp"

#include "base/error.hpp"

namespace weft::tether {

Attachments::Attachments(std::span<const std::shared_ptr<Tether>> tethers, const Message& request,
                         Clock::duration timeout, Listener listener, Parcel& reply)
    : way_{{}, std::hash<std::string_view>()(request.provider.get())},
      listener_(std::move(listener)),
      size_(std::min(tethers.size(), max_rails)) {
  for (std::size_t rail = 0; rail < size_; ++rail) {
    way_.tethers[rail] = tethers[rail].get();
    rails_[rail] = std::make_unique<Attachment>(
        tethers[rail], request, [this, rail](auto news, const auto& text) { on_news(rail, news, text); });
  }

  const Clock::time_point deadline = Clock::now() + timeout;
  std::exception_ptr first_refusal;
  for (std::size_t rail = 0; rail < size_; ++rail) {
    try {
      // A silent rail holds up those behind it for its share of the time.
      reply = rails_[rail]->await((deadline - Clock::now()) / (size_ - rail), timeout);
      return;
    } catch (const Error& error) {
      const Errc code = base::code_of(error);
      if (code != Errc::peer_lost && code != Errc::timed_out && code != Errc::no_path) throw;
      if (!first_refusal) first_refusal = std::current_exception();
    }
  }
  std::rethrow_exception(first_refusal);
}

bool Attachments::outdated() const noexcept {
  return std::any_of(rails_.begin(), rails_.begin() + size_,
                     [](const auto& rail) { return rail->outdated(); });
}

void Attachments::retire() const noexcept {
  for (const auto& rail : std::span(rails_).first(size_)) rail->retire();
}

void Attachments::on_news(std::size_t rail, Attachment::News news, const std::string& text) {
  const unsigned bit = 1U << rail;
  switch (news) {
    case Attachment::News::attached: attached_ |= bit; return;
    case Attachment::News::revoked: return listener_(News::revoked, text);
    case Attachment::News::outdated: return listener_(News::outdated, text);
    case Attachment::News::port_changed: return listener_(News::path_changed, text);
    case Attachment::News::restored: attached_ |= bit; return listener_(News::path_changed, text);
    case Attachment::News::broken:
      return listener_((attached_ &= ~bit) == 0 ? News::server_gone : News::path_changed, text);
  }
}

}  // namespace weft::tether
