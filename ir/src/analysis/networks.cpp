#include "ir/src/analysis/networks.h"

#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/boykov_kolmogorov_max_flow.hpp>
#include <boost/graph/strong_components.hpp>

namespace weft::ir {
namespace {

using Traits = boost::adjacency_list_traits<boost::vecS, boost::vecS, boost::directedS>;

struct Pipe {
  std::int64_t capacity = 0;
  std::int64_t residual = 0;
  Traits::edge_descriptor reverse;
};

using Network =
    boost::adjacency_list<boost::vecS, boost::vecS, boost::directedS, boost::no_property, Pipe>;

}  // namespace

Mask source_side(int nodes, const std::vector<Arc>& arcs, int source, int sink) {
  Network network(nodes);
  for (const auto& [from, to, capacity] : arcs) {
    const auto there = add_edge(from, to, Pipe{.capacity = capacity}, network).first;
    network[there].reverse = add_edge(to, from, Pipe{.reverse = there}, network).first;
  }
  std::vector<boost::default_color_type> colours(nodes);
  boost::boykov_kolmogorov_max_flow(network, get(&Pipe::capacity, network),
                                    get(&Pipe::residual, network), get(&Pipe::reverse, network),
                                    colours.data(), get(boost::vertex_index, network), source,
                                    sink);
  // The source's search tree ends as all that it can still reach.
  return each(colours, [](auto colour) { return colour == boost::black_color; });
}

std::vector<int> strong_components(int nodes, const std::vector<Arc>& arcs) {
  Network network(nodes);
  for (const Arc& arc : arcs) add_edge(arc.from, arc.to, network);
  std::vector<int> components(nodes);
  boost::strong_components(network, components.data());
  return components;
}

}  // namespace weft::ir
