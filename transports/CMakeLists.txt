weft_layer(transports
  background.cpp
  fabric/endpoint.cpp
  fabric/library.cpp
  fabric/one_sided.cpp
  fabric/provider.cpp
  fabric/responder.cpp
  fabric/session.cpp
  fabric/socket.cpp
  fabric/survey.cpp
  link/connect.cpp
  link/datapath.cpp
  link/nearness.cpp
  link/rails.cpp
  mapped/cache.cpp
  mapped/catalogue.cpp
  mapped/dax.cpp
  mapped/device_store.cpp
  mapped/directory_store.cpp
  mapped/mapping.cpp
  mapped/pmem.cpp
  mapped/segment.cpp
  mapped/store.cpp
  mapped/window.cpp
  mirror/feed.cpp
  mirror/intake.cpp
  mirror/receipts.cpp
  mirror/replica.cpp
  mirror/stream.cpp
  nvme/chap.cpp
  nvme/host/association.cpp
  nvme/host/authentication.cpp
  nvme/host/choice.cpp
  nvme/host/controller.cpp
  nvme/host/dialogue.cpp
  nvme/host/discovery.cpp
  nvme/host/driver.cpp
  nvme/host/plan.cpp
  nvme/host/rdma_wire.cpp
  nvme/host/recovery.cpp
  nvme/host/steps.cpp
  nvme/host/striper.cpp
  nvme/host/tcp_wire.cpp
  nvme/names.cpp
  nvme/stream.cpp
  nvme/stream_input.cpp
  program/batch.cpp
  program/chain.cpp
  program/elements.cpp
  program/executor.cpp
  program/image.cpp
  program/inbox.cpp
  program/kernels.cpp
  program/layout.cpp
  program/serve.cpp
  program/shape.cpp
  program/word.cpp
  server/copies.cpp
  server/loop.cpp
  server/memory_server.cpp
  server/peer.cpp
  server/registry.cpp
  server/replicas.cpp
  server/switchboard.cpp
  tether/attachment.cpp
  tether/attachments.cpp
  tether/channel.cpp
  tether/monitor.cpp
  tether/ports.cpp
  tether/socket.cpp
  tether/tether.cpp
  verbs/connection.cpp
  verbs/domains.cpp
  verbs/express.cpp
  verbs/library.cpp
  verbs/listener.cpp
  verbs/one_sided.cpp
  verbs/partition.cpp
  verbs/port.cpp
  verbs/responder.cpp
  verbs/send_queue.cpp
  verbs/session.cpp
  verbs/staging.cpp
  verbs/tenant.cpp)
# libfabric, the verbs libraries, libpmem2, ISA-L and libcrypto are loaded on first need, so only their headers
# are used here.
target_include_directories(weft_transports SYSTEM PUBLIC ${libfabric_INCLUDE_DIRS} ${rdma_INCLUDE_DIRS}
                                           PRIVATE ${pmem2_INCLUDE_DIRS} ${isal_INCLUDE_DIRS} ${OPENSSL_INCLUDE_DIR})
target_link_libraries(weft_transports PUBLIC weft_base
                                      PRIVATE Boost::headers PkgConfig::highway PkgConfig::hwloc ${CMAKE_DL_LIBS})

# Messages between processes, which only the libfabric provider links.
weft_layer(courier
  collective/plan.cpp
  courier/access.cpp
  courier/buffer.cpp
  courier/carrier.cpp
  courier/courier.cpp
  courier/exchange.cpp
  courier/fabric_carrier.cpp
  courier/frames.cpp
  courier/matcher.cpp
  courier/name.cpp
  courier/offers.cpp
  courier/receiving.cpp
  courier/ring.cpp
  courier/sending.cpp
  courier/single_copy.cpp
  courier/verbs_carrier.cpp
  courier/ways.cpp)
target_link_libraries(weft_courier PUBLIC weft_transports Boost::headers)

if(NOT WEFT_BUILD_TOOLS)
  return()
endif()

# What only weftd links.
weft_layer(nvme_target
  nvme/target/admin.cpp
  nvme/target/authentication.cpp
  nvme/target/block_server.cpp
  nvme/target/connection.cpp
  nvme/target/disk.cpp
  nvme/target/embedded.cpp
  nvme/target/io.cpp
  nvme/target/nvmet.cpp
  nvme/target/session.cpp)
target_compile_definitions(weft_nvme_target PRIVATE WEFT_VERSION="${PROJECT_VERSION}")
target_link_libraries(weft_nvme_target PUBLIC weft_transports PRIVATE PkgConfig::uring)
