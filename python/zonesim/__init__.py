"""A discrete-event simulator of large Kubernetes clusters.

    import zonesim

    def emptiest(pod, nodes):
        return nodes.free("cpu") - pod.requests.get("cpu", 0)

    simulation = zonesim.Simulation.from_paths(["scenario.yaml"])
    results = simulation.set("seed", 3).run(scorer=emptiest)
    print(results.figure("pending_s.p99"), results.table("pods"))

Inputs, paths, figures and tables are those of the `zonesim` command.
"""

from zonesim._answers import Answer, Results
from zonesim._native import VERSION, Error
from zonesim._scoring import DevicePicker, Nodes, Pod, Scorer
from zonesim._simulation import Simulation, SimulationWarning

__all__ = ["Answer", "DevicePicker", "Error", "Nodes", "Pod", "Results", "Scorer", "Simulation", "SimulationWarning"]
__version__ = VERSION
