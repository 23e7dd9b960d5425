// Streams and events.

#include "driver/Driver.h"

namespace tilefuse::sim {

/// The first query about pending work says that it is not ready, as it may well
/// not be on a GPU. The second runs it, so that a polling loop ends.
static void query(Driver &driver, WorkId work) {
  std::erase_if(driver.queriedWork,
                [&](WorkId id) { return !driver.work.isPending(id); });
  if (driver.work.isPending(work) && driver.queriedWork.insert(work).second)
    fail(Status::NotReady, "the work has not finished");
  driver.finish({work});
}

/// An event may come from any context.
static Event &findEvent(Driver &driver, Handle handle) {
  for (auto &[contextHandle, context] : driver.contexts)
    if (context.events.contains(handle))
      return context.events.at(handle);
  fail(Status::InvalidHandle, Hex{handle}, " is no event");
}

static Event &findUncapturedEvent(Driver &driver, Handle handle) {
  Event &event = findEvent(driver, handle);
  if (event.point.capture)
    event.point.capture->violate(Status::CapturedEvent,
                                 "the event was last recorded in a capture");
  return event;
}

/// Makes `stream` follow `point`, which may fork the capture into it.
static void joinCapture(Stream &stream, const CapturePoint &point) {
  Capture &capture = *point.capture;
  capture.checkValid();
  if (stream.handle == legacyStream)
    capture.violate(Status::CaptureImplicit,
                    "the legacy stream cannot join a capture");
  Capture *own = stream.point.active();
  if (own && own != &capture)
    own->violate(Status::CaptureMerge, "a wait would merge two captures");
  if (!own)
    stream.point = {point.capture, {}};
  stream.point.nodes.insert(point.nodes.begin(), point.nodes.end());
}

Status cuStreamCreate(Handle *stream, unsigned flags) {
  return withContext([&](Driver &driver, Context &context) {
    if (flags > 1)
      fail(Status::InvalidValue, "invalid flags for a stream");
    required(stream) = driver.newHandle();
    context.streams[*stream] = {.handle = *stream, .isBlocking = flags == 0};
  });
}

Status cuStreamCreateWithPriority(Handle *stream, unsigned flags, int) {
  return cuStreamCreate(stream, flags);
}

Status cuStreamGetFlags(Handle stream, unsigned *flags) {
  return withContext([&](Driver &driver, Context &context) {
    required(flags) = !findStream(driver, context, stream).isBlocking;
  });
}

Status cuStreamDestroy_v2(Handle stream) {
  return withContext([&](Driver &driver, Context &context) {
    if (stream <= perThreadStream)
      fail(Status::InvalidHandle, "a default stream cannot be destroyed");
    Stream &found = findStream(driver, context, stream);
    if (Capture *capture = found.point.active())
      capture->hasEnded = capture->origin == stream;
    if (found.isBlocking && driver.work.isPending(found.last))
      context.workOfDestroyedStreams.push_back(found.last);
    context.streams.erase(stream);
  });
}

Status cuStreamSynchronize(Handle stream) {
  return withContext([&](Driver &driver, Context &context) {
    synchronize(driver, context, useStream(driver, context, stream));
  });
}

Status cuStreamQuery(Handle stream) {
  return withContext([&](Driver &driver, Context &context) {
    Stream &found = useStream(driver, context, stream);
    if (!found.point.active())
      query(driver, found.last);
    synchronize(driver, context, found);
  });
}

Status cuStreamWaitEvent(Handle stream, Handle event, unsigned flags) {
  return withContext([&](Driver &driver, Context &context) {
    constexpr unsigned external = 1;
    Stream &waiter = useStream(driver, context, stream);
    const Event &awaited = findEvent(driver, event);
    Capture *capture = waiter.point.active();
    if (flags == external && capture)
      fail(Status::NotSupported, "event nodes are not simulated");
    if (flags != 0)
      fail(Status::InvalidValue, "invalid flags for a wait");

    if (awaited.point.active())
      joinCapture(waiter, awaited.point);
    else if (awaited.point.capture)
      fail(Status::InvalidValue,
           "the event was last recorded in a capture that has ended");
    else if (!capture)
      submit(driver, context, waiter, {}, {awaited.work});
    else if (awaited.work != 0)
      capture->violate(Status::CaptureIsolation,
                       "a capturing stream cannot wait for uncaptured work");
  });
}

Status cuEventCreate(Handle *event, unsigned flags) {
  return withContext([&](Driver &driver, Context &context) {
    constexpr unsigned disableTiming = 2;
    if (flags > 7)
      fail(Status::InvalidValue, "invalid flags for an event");
    required(event) = driver.newHandle();
    context.events[*event].isTimed = (flags & disableTiming) == 0;
  });
}

Status cuEventDestroy_v2(Handle event) {
  return withContext([&](Driver &driver, Context &) {
    findEvent(driver, event);
    for (auto &[handle, context] : driver.contexts)
      context.events.erase(event);
  });
}

Status cuEventRecord(Handle event, Handle stream) {
  return withContext([&](Driver &driver, Context &context) {
    Event &recorded = lookUp(context.events, event, "event");
    Stream &recorder = useStream(driver, context, stream);
    if (Capture *capture = recorder.point.active()) {
      capture->checkValid();
      recorded.point = recorder.point;
      return;
    }
    auto time = std::make_shared<Event::Time>();
    submit(driver, context, recorder,
           [time] { *time = std::chrono::steady_clock::now(); });
    recorded = {recorded.isTimed, recorder.last, time, {}};
  });
}

Status cuEventSynchronize(Handle event) {
  return withContext([&](Driver &driver, Context &) {
    driver.finish({findUncapturedEvent(driver, event).work});
  });
}

Status cuEventQuery(Handle event) {
  return withContext([&](Driver &driver, Context &) {
    query(driver, findUncapturedEvent(driver, event).work);
  });
}

Status cuEventElapsedTime_v2(float *milliseconds, Handle start, Handle end) {
  return withContext([&](Driver &driver, Context &) {
    auto timed = [&](Handle handle) -> const Event & {
      const Event &event = findUncapturedEvent(driver, handle);
      if (!event.isTimed || !event.time)
        fail(Status::InvalidHandle, "the event has recorded no time");
      return event;
    };
    const Event &first = timed(start);
    const Event &second = timed(end);
    query(driver, second.work);
    query(driver, first.work);
    required(milliseconds) =
        std::chrono::duration<float, std::milli>(*second.time - *first.time)
            .count();
  });
}

Status cuEventElapsedTime(float *milliseconds, Handle start, Handle end) {
  return cuEventElapsedTime_v2(milliseconds, start, end);
}

} // namespace tilefuse::sim
