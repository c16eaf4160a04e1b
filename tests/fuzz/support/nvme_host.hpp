// weft's NVMe/TCP host, run through a scene against a peer in the same thread.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/fd.hpp"

namespace weft::fuzz {

/// It has a turn whenever the host would sleep, and gets the host's connections, oldest first. False ends
/// them.
using NvmePeer = std::function<bool(const std::vector<base::Fd>& connections)>;

/// Whether the host came to the scene's end. Any number stands for a scene.
bool play_host(unsigned scene, const NvmePeer& peer);

/// What the host and the embedded target say in a scene. Each piece starts with its connection's number.
struct NvmeRecording {
  char scene;
  std::vector<std::string> from_host{};
  std::vector<std::string> from_target{};
};
std::vector<NvmeRecording> record_nvme();

}  // namespace weft::fuzz
