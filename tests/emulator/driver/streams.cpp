// Streams and events. Work runs as late as the rules allow: only when the host waits for it, or
// for something that depends on it. A missing wait therefore reads stale bytes every time.

#include <chrono>
#include <deque>

#include "driver.h"

namespace emulator {
namespace {

using Clock = std::chrono::steady_clock;

constexpr unsigned EVENT_DISABLE_TIMING = 2;

struct Stream {
    std::deque<Work> pending;
    size_t done = 0;

    size_t length() const { return done + pending.size(); }

    void run_until(size_t position) {
        while (done < position) {
            const Work work = std::move(pending.front());
            pending.pop_front();
            ++done;
            if (!device_failed()) work();
        }
    }
};

// A place in a stream.
struct Mark {
    std::shared_ptr<Stream> stream;
    size_t position = 0;
    std::shared_ptr<Clock::time_point> time;

    bool reached() const { return !stream || stream->done >= position; }

    void reach() const {
        if (stream) stream->run_until(position);
    }
};

struct Event {
    bool timed;
    Mark mark;
};

Table<Stream> streams("streams");
Table<Event> marks("events");
const auto default_stream = std::make_shared<Stream>();
std::map<Handle, std::shared_ptr<Stream>> used_streams;

// Handles 0, 1 and 2 are the driver's default streams.
Result with_stream(Handle handle, const std::function<Result(const std::shared_ptr<Stream>&)>& body) {
    const auto stream = handle <= 2 ? default_stream : streams.find(handle);
    return stream ? body(used_streams[handle] = stream) : refuse(InvalidHandle, "no such stream");
}

Result event_call(const char* name, Handle handle, const std::function<Result(Event&)>& body) {
    return call(name, Needs::Context, [&] {
        const auto event = marks.find(handle);
        return event ? body(*event) : refuse(InvalidHandle, "no such event");
    });
}

}  // namespace

Result enqueue(Handle handle, Work work) {
    return with_stream(handle, [&](auto& stream) { return stream->pending.push_back(std::move(work)), Success; });
}

Result finish_stream(Handle handle) {
    return with_stream(handle, [](auto& stream) { return stream->run_until(stream->length()), Success; });
}

Result wait_for_event(Handle stream, Handle handle) {
    const auto event = marks.find(handle);
    return event ? enqueue(stream, [mark = event->mark] { mark.reach(); }) : refuse(InvalidHandle, "no such event");
}

Result record_event(Handle stream_handle, Handle handle) {
    const auto event = marks.find(handle);
    if (!event) return refuse(InvalidHandle, "no such event");
    return with_stream(stream_handle, [&](auto& stream) {
        const auto time = std::make_shared<Clock::time_point>();
        stream->pending.push_back([time] { *time = Clock::now(); });
        event->mark = {stream, stream->length(), time};
        return Success;
    });
}

void finish_all_streams() {
    for (const auto& [handle, stream] : used_streams) stream->run_until(stream->length());
}

EXPORT Result cuCtxSynchronize() {
    return call(__func__, Needs::Context, [] { return finish_all_streams(), Success; });
}

EXPORT Result cuStreamCreate(Handle* stream, unsigned) {
    return call(__func__, Needs::Context, [&] { return streams.add(stream, {}); });
}

EXPORT Result cuStreamDestroy_v2(Handle stream) {
    return call(__func__, Needs::Release, [&] {
        finish_stream(stream);
        used_streams.erase(stream);
        return streams.remove(stream);
    });
}

EXPORT Result cuStreamSynchronize(Handle stream) {
    return call(__func__, Needs::Context, [&] { return finish_stream(stream); });
}

EXPORT Result cuStreamWaitEvent(Handle stream, Handle handle, unsigned) {
    return call(__func__, Needs::Context, [&] { return wait_for_event(stream, handle); });
}

EXPORT Result cuEventCreate(Handle* event, unsigned flags) {
    return call(__func__, Needs::Context, [&] { return marks.add(event, {!(flags & EVENT_DISABLE_TIMING), {}}); });
}

EXPORT Result cuEventDestroy_v2(Handle event) {
    return call(__func__, Needs::Release, [&] { return marks.remove(event); });
}

EXPORT Result cuEventRecord(Handle event, Handle stream) {
    return call(__func__, Needs::Context, [&] { return record_event(stream, event); });
}

EXPORT Result cuEventSynchronize(Handle handle) {
    return event_call(__func__, handle, [](Event& event) { return event.mark.reach(), Success; });
}

// Unfinished work is reported once, and is done by the next query.
EXPORT Result cuEventQuery(Handle handle) {
    return event_call(__func__, handle, [](Event& event) { return event.mark.reached() ? Success : (event.mark.reach(), NotReady); });
}

EXPORT Result cuEventElapsedTime(float* milliseconds, Handle start_handle, Handle end_handle) {
    return event_call(__func__, start_handle, [&](Event& start) {
        const auto end = marks.find(end_handle);
        if (!end || !start.timed || !end->timed || !start.mark.time || !end->mark.time) {
            return refuse(InvalidHandle, "both events must be recorded, with timing");
        }
        if (!start.mark.reached() || !end->mark.reached()) return NotReady;
        *milliseconds = std::chrono::duration<float, std::milli>(*end->mark.time - *start.mark.time).count();
        return Success;
    });
}

}  // namespace emulator
