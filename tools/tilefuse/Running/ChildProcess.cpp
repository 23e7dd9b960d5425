//===- ChildProcess.cpp - Work that may crash or hang ---------------------===//

#include "Running/ChildProcess.h"

#include "llvm/Support/Errno.h"

#include <csignal>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace llvm;
using namespace tilefuse::tool;

ChildProcess::ChildProcess(function_ref<void(Send)> work) {
  outs().flush();
  pid_t parent = getpid();
  int ends[2] = {-1, -1};
  id = pipe(ends) == 0 ? fork() : -1;
  if (id < 0)
    ending = "the process could not start: " + sys::StrError();
  if (id != 0) {
    close(ends[1]);
    pipeEnd = ends[0];
    return;
  }
  // A hung child must not outlive a parent that is killed, and hold the GPU.
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
    std::_Exit(1);
  rlimit noCore{0, 0};
  setrlimit(RLIMIT_CORE, &noCore);
  close(ends[0]);
  raw_fd_ostream os(ends[1], /*shouldClose=*/false);
  work([&](const json::Value &message) {
    os << message << "\n";
    os.flush();
  });
  std::_Exit(0);
}

std::string ChildProcess::stop() {
  if (pipeEnd >= 0)
    close(std::exchange(pipeEnd, -1));
  if (id < 0)
    return ending;
  kill(id, SIGKILL);
  int status = 0;
  sys::RetryAfterSignal(-1, waitpid, std::exchange(id, -1), &status, 0);
  ending =
      WIFSIGNALED(status)
          ? std::string("the process died: ") + strsignal(WTERMSIG(status))
          : "the process exited with " + std::to_string(WEXITSTATUS(status));
  return ending;
}

Expected<std::optional<json::Value>>
ChildProcess::receive(Clock::time_point deadline) {
  while (received.find('\n') == std::string::npos) {
    if (id < 0)
      return createStringError(ending);
    auto wait =
        std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    pollfd request{pipeEnd, POLLIN, 0};
    int ready =
        poll(&request, 1, int(std::clamp<int64_t>(wait.count(), 0, INT_MAX)));
    if (ready == 0 && Clock::now() >= deadline)
      return std::nullopt;
    if (ready == 0 || (ready < 0 && errno == EINTR))
      continue;
    char bytes[4096];
    ssize_t count =
        sys::RetryAfterSignal(-1, read, pipeEnd, &bytes[0], sizeof bytes);
    if (count <= 0)
      return createStringError(stop());
    received.append(bytes, count);
  }
  size_t end = received.find('\n');
  Expected<json::Value> message = json::parse(received.substr(0, end));
  received.erase(0, end + 1);
  return message;
}
