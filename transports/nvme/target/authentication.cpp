// The controller's part in DH-HMAC-CHAP. Its keys are random and 256 bits long, so it needs no Diffie-Hellman
// group to keep an eavesdropper from guessing them.
#include "base/secret.hpp"
#include "transports/nvme/target/session.hpp"

namespace weft::nvme::target {
namespace {

using chap::Bytes;
using chap::Hash;
using chap::Kind;
using chap::Message;

enum class Reason : std::uint8_t {
  failed = 1,
  no_protocol = 2,
  no_secure_channel = 3,
  no_hash = 4,
  no_group = 5
};

Bytes refusal(std::uint16_t transaction, Reason reason) {
  return chap::join(
      {bytes_of(Message{Kind::host_refused, 0, transaction, 1, static_cast<std::uint8_t>(reason)})});
}

template <class T, std::size_t Size>
bool offers(const std::array<T, Size>& choices, std::size_t count, T wanted) {
  const std::span offered = std::span(choices).first(std::min(count, Size));
  return std::ranges::find(offered, wanted) != offered.end();
}

}  // namespace

Completion Session::hear(std::span<const std::byte> message) {
  const Kind kind = read_as<Message>(message).kind;
  if (refused_ || (kind != Kind::negotiate && challenge_.empty()))
    return Completion::of(Code::out_of_sequence);
  untold_ = kind == Kind::negotiate ? challenge(read_as<chap::Negotiate>(message)) : judge(message);
  refused_ = read_as<Message>(untold_).kind == Kind::host_refused;
  admitted_ &= !refused_;
  return {};
}

Completion Session::tell(std::span<std::byte> room) {
  if (untold_.empty()) return Completion::of(Code::out_of_sequence);
  yield(room, std::exchange(untold_, {}));
  return {};
}

Bytes Session::challenge(const chap::Negotiate& offer) {
  if (offer.secure_channel != 0) return refusal(offer.transaction, Reason::no_secure_channel);
  if (offer.protocol != chap::Negotiate::dhchap) return refusal(offer.transaction, Reason::no_protocol);
  if (!offers(offer.groups, offer.group_count, std::uint8_t{0}))
    return refusal(offer.transaction, Reason::no_group);
  for (const Hash hash : {Hash::sha256, Hash::sha384, Hash::sha512}) {
    if (!offers(offer.hashes, offer.hash_count, hash)) continue;
    const Message front{.kind = Kind::challenge,
                        .transaction = offer.transaction,
                        .hash_bytes = static_cast<std::uint8_t>(chap::size_of(hash)),
                        .choice = static_cast<std::uint8_t>(hash),
                        .sequence = static_cast<std::uint32_t>(base::random_u64()) | 1};
    return challenge_ = chap::join({bytes_of(front), chap::random_bytes(front.hash_bytes)});
  }
  return refusal(offer.transaction, Reason::no_hash);
}

Bytes Session::judge(std::span<const std::byte> reply) {
  const Bytes challenge = std::exchange(challenge_, {});
  const auto asked = read_as<Message>(challenge);
  const auto front = read_as<Message>(reply);
  const base::Namespace& names = subsystem()->names;
  const Bytes expected = chap::Key(names.key).answer({chap::Question::Asked::host,
                                                      static_cast<Hash>(asked.choice),
                                                      std::span(challenge).subspan(sizeof asked),
                                                      {},
                                                      asked.sequence,
                                                      asked.transaction,
                                                      names.host,
                                                      names.subsystem});
  // A host that challenges the controller in turn is refused, since this has no key of its own.
  if (front.kind != Kind::reply || front.transaction != asked.transaction || front.choice != 0 ||
      reply.size() < sizeof front + expected.size() ||
      !chap::equal(expected, reply.subspan(sizeof front, expected.size()))) {
    return refusal(asked.transaction, Reason::failed);
  }
  admitted_ = true;
  return chap::join({bytes_of(Message{Kind::host_accepted, 0, asked.transaction, asked.hash_bytes})});
}

}  // namespace weft::nvme::target
