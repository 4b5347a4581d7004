using System;
using System.Collections.Generic;
using System.Linq;
using System.Runtime.InteropServices;

namespace Ingot
{
    /// <summary>The working memory of a run. Threads that share one take turns, so give each its own.</summary>
    public sealed class Context : IDisposable
    {
        private readonly ContextHandle handle;
        private readonly IReadOnlyList<Port> inputPorts;
        private readonly IReadOnlyList<Port> outputPorts;

        internal Context(ContextHandle handle, IReadOnlyList<Port> inputs, IReadOnlyList<Port> outputs)
        {
            this.handle = handle;
            inputPorts = inputs;
            outputPorts = outputs;
        }

        /// <summary>Runs and waits. Inputs and outputs are in the engine's order.</summary>
        public Tensor[] Run(params Tensor[] inputs)
        {
            if (inputs == null || inputs.Contains(null)) throw new ArgumentNullException(nameof(inputs));
            var pins = new List<GCHandle>(inputs.Length);
            var views = new List<TensorHandle>(inputs.Length);
            var results = new List<TensorHandle>(outputPorts.Count);
            try
            {
                foreach (Tensor input in inputs)
                {
                    pins.Add(GCHandle.Alloc(input.Data, GCHandleType.Pinned));
                    views.Add(input.Wrap(pins.Last().AddrOfPinnedObject()));
                }
                IntPtr[] given = views.Select(view => view.DangerousGetHandle()).ToArray();
                var made = new IntPtr[outputPorts.Count];
                lock (handle)
                {
                    Native.Check(
                        Native.ingot_context_run(handle, given, (IntPtr)given.Length, made, (IntPtr)made.Length));
                }
                results.AddRange(made.Select(tensor => new TensorHandle(tensor)));
                return results.Select(Tensor.CopyOf).ToArray();
            }
            finally
            {
                foreach (TensorHandle tensor in views.Concat(results)) tensor.Dispose();
                foreach (GCHandle pin in pins) pin.Free();
            }
        }

        /// <summary>The same, by the names in the model.</summary>
        public IDictionary<string, Tensor> Run(IDictionary<string, Tensor> inputs)
        {
            if (inputs == null) throw new ArgumentNullException(nameof(inputs));
            string[] names = inputPorts.Select(port => port.Name).ToArray();
            if (inputs.Count != names.Length || !names.All(inputs.ContainsKey))
            {
                string expected = string.Join(", ", names), found = string.Join(", ", inputs.Keys);
                throw new ArgumentException($"Expected the inputs [{expected}], but was given [{found}].");
            }
            Tensor[] outputs = Run(names.Select(name => inputs[name]).ToArray());
            var named = new Dictionary<string, Tensor>();
            for (int i = 0; i < outputs.Length; ++i) named[outputPorts[i].Name] = outputs[i];
            return named;
        }

        public void Dispose() => handle.Dispose();
    }
}
