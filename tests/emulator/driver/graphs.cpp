// Graphs. Of the nodes that are ready the newest runs first, so that a missing edge shows.

#include <algorithm>

#include "driver.h"

namespace emulator {
namespace {

struct Node {
    Work work;
    std::vector<Handle> dependencies;
};

using Graph = std::map<Handle, Node>;

Table<Graph> graphs("graphs");
Table<std::vector<Work>> executables("executable graphs");

Result add_node(const char* name, Handle* handle, Handle graph_handle, std::vector<Handle> dependencies,
                const std::function<Result(Work*)>& prepare) {
    return call(name, Needs::Context, [&] {
        const auto graph = graphs.find(graph_handle);
        if (!graph) return refuse(InvalidValue, "no such graph");
        for (Handle dependency : dependencies) {
            if (!graph->count(dependency)) return refuse(InvalidValue, "a dependency is not in this graph");
            if (std::count(dependencies.begin(), dependencies.end(), dependency) > 1) return refuse(InvalidValue, "a dependency is listed twice");
        }
        Work work;
        if (const Result result = prepare(&work)) return result;
        (*graph)[*handle = new_handle()] = {work, dependencies};
        return Success;
    });
}

std::vector<Work> schedule(Graph waiting) {
    std::vector<Work> order;
    while (!waiting.empty()) {
        const auto ready = std::find_if(waiting.rbegin(), waiting.rend(), [&](const auto& entry) {
            const auto& before = entry.second.dependencies;
            return std::none_of(before.begin(), before.end(), [&](Handle node) { return waiting.count(node); });
        });
        order.push_back(ready->second.work);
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
    return add_node(__func__, node, graph, {after, after + count}, [&](Work* work) { return prepare_launch(*launch, work); });
}

EXPORT Result cuGraphAddMemsetNode(Handle* node, Handle graph, const Handle* after, size_t count, const Fill* fill, Handle) {
    return add_node(__func__, node, graph, {after, after + count}, [&](Work* work) { return prepare_fill(*fill, work); });
}

EXPORT Result cuGraphAddEmptyNode(Handle* node, Handle graph, const Handle* after, size_t count) {
    return add_node(__func__, node, graph, {after, after + count}, [](Work* work) { return *work = [] {}, Success; });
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
        return enqueue(stream, [order] {
            for (const Work& work : *order) work();
        });
    });
}

}  // namespace emulator
