// What the fixtures of the service's store hold.
#pragma once

#include "tests/formats/format.hpp"
#include "tests/support/fabric.hpp"

namespace weft::test {

/// Fills a service with records of many kinds, and leaves a backup of it in `folder/state`. Beside that goes
/// `contents.json`, with what the running service has shown.
void back_up_a_known_service(const Folder& folder);

/// Of a service that has started from that, with none of its agents.
void expect_known_service(const std::string& url, const Folder& state, const Folder& folder);

}  // namespace weft::test
