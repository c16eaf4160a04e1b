// The host's part in DH-HMAC-CHAP.
#include "base/secret.hpp"
#include "transports/nvme/host/dialogue.hpp"

namespace weft::nvme {

using chap::Bytes;
using chap::Hash;
using chap::Kind;
using chap::Message;
using chap::Question;

void Dialogue::send_message(Bytes message) {
  run("Authentication Send",
      {.opcode = fabrics::opcode,
       .space = fabrics::auth_send,
       .dword10 = fabrics::dhchap,
       .dword11 = static_cast<std::uint32_t>(message.size())},
      message);
}

Bytes Dialogue::receive_message(Kind kind, std::uint16_t transaction) {
  Bytes message(chap::max_message_bytes);
  run("Authentication Receive",
      {.opcode = fabrics::opcode,
       .space = fabrics::auth_receive,
       .dword10 = fabrics::dhchap,
       .dword11 = chap::max_message_bytes},
      message);
  const auto front = read_as<Message>(message);
  if (front.kind == Kind::host_refused)
    base::fail(Errc::denied, "it has refused the host's DH-HMAC-CHAP key");
  if (front.kind != kind || front.transaction != transaction)
    base::fail(Errc::malformed, "it has sent an authentication message out of turn");
  return message;
}

void Dialogue::authenticate() {
  const base::Namespace& names = approach_.names;
  if (names.key.empty()) base::fail(Errc::denied, "it requires DH-HMAC-CHAP; give the host's key");
  const auto transaction = static_cast<std::uint16_t>(base::random_u64());
  send_message(chap::join({bytes_of(chap::Negotiate{.transaction = transaction,
                                                    .hash_count = 3,
                                                    .group_count = chap::last_group + 1,
                                                    .hashes = {Hash::sha256, Hash::sha384, Hash::sha512},
                                                    .groups = {0, 1, 2, 3, 4, 5}})}));

  const Bytes challenge = receive_message(Kind::challenge, transaction);
  const auto asked = read_as<Message>(challenge);
  const auto hash = static_cast<Hash>(asked.choice);
  const std::size_t size = chap::size_of(hash);
  const auto values = std::span(challenge).subspan(sizeof asked);
  if (size == 0 || asked.hash_bytes != size || asked.group > chap::last_group ||
      asked.public_bytes > values.size() - size) {
    base::fail(Errc::malformed, "it has chosen a hash or a Diffie-Hellman group that was not offered");
  }
  const chap::Agreement agreement = asked.group == 0
                                        ? chap::Agreement{}
                                        : chap::agree(asked.group, values.subspan(size, asked.public_bytes));
  const auto question = [&](Question::Asked whom, std::span<const std::byte> value, std::uint32_t sequence) {
    return Question{whom,     hash,        value,      agreement.shared_secret,
                    sequence, transaction, names.host, names.subsystem};
  };

  const bool mutual = !names.controller_key.empty();
  const Bytes own_challenge = mutual ? chap::random_bytes(size) : Bytes(size);
  const Message reply{.kind = Kind::reply,
                      .transaction = transaction,
                      .hash_bytes = asked.hash_bytes,
                      .choice = mutual,
                      .public_bytes = static_cast<std::uint16_t>(agreement.own_public.size()),
                      .sequence = static_cast<std::uint32_t>(base::random_u64()) | 1};
  send_message(chap::join(
      {bytes_of(reply),
       chap::Key(names.key).answer(question(Question::Asked::host, values.first(size), asked.sequence)),
       own_challenge, agreement.own_public}));

  const Bytes verdict = receive_message(Kind::host_accepted, transaction);
  if (!mutual) return;
  const Bytes expected = chap::Key(names.controller_key)
                             .answer(question(Question::Asked::controller, own_challenge, reply.sequence));
  if (!chap::equal(expected, std::span(verdict).subspan(sizeof(Message), size)))
    base::fail(Errc::denied, "it does not have the controller's DH-HMAC-CHAP key");
  send_message(
      chap::join({bytes_of(Message{.kind = Kind::controller_accepted, .transaction = transaction})}));
}

}  // namespace weft::nvme
