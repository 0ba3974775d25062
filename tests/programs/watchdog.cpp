// Does what PyTorch's watchdog for NCCL does: it logs a timeout, with PyTorch's own logger, and aborts much later.
#include <c10/util/Logging.h>
#include <unistd.h>

#include <stdexcept>
#include <string>
#include <thread>

extern "C" void start_watchdog(int rank, unsigned seconds_to_timeout, unsigned seconds_to_abort) {
  std::thread([=] {
    const std::string message =
        "[Rank " + std::to_string(rank) +
        "] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=3, OpType=ALLREDUCE, NumelIn=4, NumelOut=4, "
        "Timeout(ms)=1000) ran for 1022 milliseconds before timing out.";
    sleep(seconds_to_timeout);
    LOG(ERROR) << message;
    sleep(seconds_to_abort);
    throw std::runtime_error(message);
  }).detach();
}
