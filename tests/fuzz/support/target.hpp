// What a fuzz target defines, and what all of them use.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "base/fd.hpp"

namespace weft::fuzz {

/// Whether the input was taken as valid. It aborts if a promise is broken.
bool run(std::string_view input);
/// Inputs that are valid, and between them use every form.
std::vector<std::string> seeds();

/// Aborts unless it holds.
void require(bool holds, std::string_view promise, std::string_view detail = {});

/// Requires that the sentence is one line which cannot drive a terminal.
void check_sentence(const Error& error);

/// False if `parse` throws weft::Error. Anything else that it throws ends the process.
template <class Parse>
bool accepts(const Parse& parse) {
  try {
    parse();
    return true;
  } catch (const Error& error) {
    check_sentence(error);
    return false;
  }
}

/// An input of several pieces has this between them. Unlike lengths, it survives insertions.
inline constexpr std::string_view separator = "\n-+-\n";
std::vector<std::string_view> pieces_of(std::string_view input);
std::string joined(const std::vector<std::string>& pieces);

/// Removes the first byte, which is 0 if there is none.
unsigned take_byte(std::string_view& input) noexcept;

inline std::span<const std::byte> bytes_in(std::string_view text) noexcept {
  return std::as_bytes(std::span(text));
}
inline std::string_view text_in(std::span<const std::byte> bytes) noexcept {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}
template <class T>
std::string raw(const T& value) {
  return std::string(text_in(std::as_bytes(std::span(&value, 1))));
}

/// Whole pages between two that cannot be touched, which catch a stray access also without a sanitizer.
/// They last as long as the process.
std::span<std::byte> guarded(std::size_t size_bytes);

/// The name of a file in memory that holds the text until the next call.
std::string file_with(std::string_view text);

/// Connected Unix sockets that never block.
std::pair<base::Fd, base::Fd> socket_pair();
/// What does not fit the socket's buffer is lost.
void send_bytes(const base::Fd& socket, std::string_view bytes) noexcept;
std::string receive_bytes(const base::Fd& socket);

/// Makes weft's random numbers a fixed sequence, and goes to a place in it. So an input can hold a token or
/// an id, and a failure can be repeated.
void seek_randomness(std::uint64_t position);

}  // namespace weft::fuzz
