// Graphs. Of the nodes that are ready the newest runs first, so that a missing edge shows.

#include <algorithm>

#include "driver.h"

namespace emulator {
namespace {

// Puts a node's work into a stream.
using Issue = std::function<Result(Handle stream)>;

struct Node {
    Issue issue;
    std::vector<Handle> dependencies;
};

using Graph = std::map<Handle, Node>;

Table<Graph> graphs("graphs");
Table<std::vector<Issue>> executables("executable graphs");

Result add_node(const char* name, Handle* handle, Handle graph_handle, std::vector<Handle> dependencies,
                const std::function<Result(Issue*)>& prepare) {
    return call(name, Needs::Context, [&] {
        const auto graph = graphs.find(graph_handle);
        if (!graph) return refuse(InvalidValue, "no such graph");
        for (Handle dependency : dependencies) {
            if (!graph->count(dependency)) return refuse(InvalidValue, "a dependency is not in this graph");
            if (std::count(dependencies.begin(), dependencies.end(), dependency) > 1) return refuse(InvalidValue, "a dependency is listed twice");
        }
        Issue issue;
        if (const Result result = prepare(&issue)) return result;
        (*graph)[*handle = new_handle()] = {issue, dependencies};
        return Success;
    });
}

template <class Parameters>
Result prepare_work(Result (*prepare)(const Parameters&, Work*), const Parameters& parameters, Issue* issue) {
    Work work;
    if (const Result result = prepare(parameters, &work)) return result;
    *issue = [work](Handle stream) { return enqueue(stream, work); };
    return Success;
}

Result prepare_event(Result (*use)(Handle, Handle), Handle event, Issue* issue) {
    *issue = [=](Handle stream) { return use(stream, event); };
    return Success;
}

std::vector<Issue> schedule(Graph waiting) {
    std::vector<Issue> order;
    while (!waiting.empty()) {
        const auto ready = std::find_if(waiting.rbegin(), waiting.rend(), [&](const auto& entry) {
            const auto& before = entry.second.dependencies;
            return std::none_of(before.begin(), before.end(), [&](Handle node) { return waiting.count(node); });
        });
        order.push_back(ready->second.issue);
        waiting.erase(Handle(ready->first));
    }
    return order;
}

}  // namespace

EXPORT Result cuGraphCreate(Handle* graph, unsigned) {
    return call(__func__, Needs::Context, [&] { return graphs.add(graph, {}); });
}

EXPORT Result cuGraphDestroy(Handle graph) {
    return call(__func__, Needs::Release, [&] { return graphs.remove(graph); });
}

EXPORT Result cuGraphAddKernelNode_v2(Handle* node, Handle graph, const Handle* after, size_t count, const Launch* launch) {
    return add_node(__func__, node, graph, {after, after + count}, [&](Issue* issue) { return prepare_work(prepare_launch, *launch, issue); });
}

EXPORT Result cuGraphAddMemsetNode(Handle* node, Handle graph, const Handle* after, size_t count, const Fill* fill, Handle) {
    return add_node(__func__, node, graph, {after, after + count}, [&](Issue* issue) { return prepare_work(prepare_fill, *fill, issue); });
}

EXPORT Result cuGraphAddEventWaitNode(Handle* node, Handle graph, const Handle* after, size_t count, Handle event) {
    return add_node(__func__, node, graph, {after, after + count}, [&](Issue* issue) { return prepare_event(wait_for_event, event, issue); });
}

EXPORT Result cuGraphAddEventRecordNode(Handle* node, Handle graph, const Handle* after, size_t count, Handle event) {
    return add_node(__func__, node, graph, {after, after + count}, [&](Issue* issue) { return prepare_event(record_event, event, issue); });
}

// A priority promises no order, so it changes nothing here.
EXPORT Result cuGraphKernelNodeSetAttribute(Handle, int which, const void*) {
    constexpr int PRIORITY = 8;
    return call(__func__, Needs::Context, [&] { return which == PRIORITY ? Success : refuse(InvalidValue, "no such attribute"); });
}

EXPORT Result cuGraphInstantiateWithFlags(Handle* executable, Handle handle, unsigned long long) {
    return call(__func__, Needs::Context, [&] {
        const auto graph = graphs.find(handle);
        return graph ? executables.add(executable, schedule(*graph)) : refuse(InvalidValue, "no such graph");
    });
}

EXPORT Result cuGraphExecDestroy(Handle executable) {
    return call(__func__, Needs::Release, [&] { return executables.remove(executable); });
}

EXPORT Result cuGraphUpload(Handle executable, Handle stream) {
    return call(__func__, Needs::Context, [&] {
        return executables.find(executable) ? enqueue(stream, [] {}) : refuse(InvalidValue, "no such graph");
    });
}

EXPORT Result cuGraphLaunch(Handle executable, Handle stream) {
    return call(__func__, Needs::Context, [&] {
        const auto order = executables.find(executable);
        if (!order) return refuse(InvalidValue, "no such graph");
        // As on a card, the launch is accepted and a later wait reports the failure.
        if (fault_due("launch")) return enqueue(stream, [] { fail_device(LaunchFailed); });
        if (fault_due("address")) return enqueue(stream, [] { fail_device(IllegalAddress); });
        for (const Issue& issue : *order) {
            if (const Result result = issue(stream)) return result;
        }
        return Success;
    });
}

}  // namespace emulator
