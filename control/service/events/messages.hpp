// The messages of events and of the audit log.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

namespace weft::control {

struct Message {
  std::string_view id;
  std::string_view severity;
  std::string_view text;  ///< in which %1 to %9 stand for the arguments

  std::string with(const std::vector<std::string>& arguments) const {
    std::string sentence;
    for (std::size_t at = 0; at < text.size(); ++at) {
      text[at] == '%' ? sentence += arguments.at(text[++at] - '1') : sentence += text[at];
    }
    return sentence;
  }
};

namespace messages {

inline constexpr Message lease_granted{"Weft.1.0.LeaseGranted", "OK", "A lease in the pool %1 is granted."};
inline constexpr Message lease_ended{"Weft.1.0.LeaseEnded", "OK", "A lease in the pool %1 has ended: %2."};
inline constexpr Message region_granted{"Weft.1.0.RegionGranted", "OK",
                                        "The region %1 is open to the tenant %2 for %3."};
inline constexpr Message region_revoked{"Weft.1.0.RegionRevoked", "OK",
                                        "The region %1 is closed to the tenant %2."};
inline constexpr Message request_served{"Weft.1.0.RequestServed", "OK", "%1 %2 was answered with %3."};
inline constexpr Message login_failed{"Weft.1.0.LoginFailed", "Warning", "A wrong password came from %1."};
inline constexpr Message region_moved{"Weft.1.0.RegionMoved", "OK",
                                      "A leased region is served from the pool %1, in place of %2."};
inline constexpr Message copy_lost{"Weft.1.0.CopyLost", "Warning",
                                   "A leased mirror has lost its copy in the pool %1."};
inline constexpr Message copy_rebuilt{"Weft.1.0.CopyRebuilt", "OK",
                                      "A leased mirror has a new copy in the pool %1."};
/// weft's registry.
inline constexpr std::array own{&lease_granted,  &lease_ended,    &region_granted,
                                &region_revoked, &request_served, &login_failed,
                                &region_moved,   &copy_lost,      &copy_rebuilt};

inline constexpr Message created{"ResourceEvent.1.4.ResourceCreated", "OK", "The resource is new."};
inline constexpr Message changed{"ResourceEvent.1.4.ResourceChanged", "OK", "The resource has changed."};
inline constexpr Message removed{"ResourceEvent.1.4.ResourceRemoved", "OK", "The resource is gone."};
inline constexpr Message healthy{"ResourceEvent.1.4.ResourceStatusChangedOK", "OK",
                                 "The health of %1 is now %2."};
inline constexpr Message degraded{"ResourceEvent.1.4.ResourceStatusChangedWarning", "Warning",
                                  "The health of %1 is now %2."};
inline constexpr Message unavailable{"ResourceEvent.1.4.ResourceStatusChangedCritical", "Critical",
                                     "The health of %1 is now %2."};
inline constexpr Message test{"ResourceEvent.1.4.TestMessage", "OK", "This is a test."};
inline constexpr Message gap{"Base.1.22.EventBufferExceeded", "Warning",
                             "Some events before this one are no longer known."};

}  // namespace messages
}  // namespace weft::control
