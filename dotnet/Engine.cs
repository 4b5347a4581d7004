using System;
using System.Collections.Generic;

namespace Ingot
{
    /// <summary>An input or an output of an engine.</summary>
    public sealed class Port
    {
        /// <summary>In a shape: a size that is known only when the engine runs.</summary>
        public const long Dynamic = -1;

        internal Port(IntPtr value)
        {
            Name = Native.ReadText(Native.ingot_value_name(value));
            Type = Native.ingot_value_dtype(value);
            Shape = Array.AsReadOnly(Native.ReadShape(Native.ingot_value_shape(value), Native.ingot_value_rank(value)));
        }

        public string Name { get; }
        public DataType Type { get; }
        public IReadOnlyList<long> Shape { get; }
    }

    /// <summary>A model made ready for a device. Threads may share it, and its contexts may outlive it.</summary>
    public sealed class Engine : IDisposable
    {
        private readonly EngineHandle handle;

        private Engine(Options options, Options.MakeEngine make)
        {
            handle = (options ?? new Options()).Apply(make);
            Inputs = ReadPorts(Native.ingot_engine_input);
            Outputs = ReadPorts(Native.ingot_engine_output);
            Device = Native.ReadText(Native.ingot_engine_device(handle));
            GC.KeepAlive(handle);
        }

        /// <summary>The version of the native library, as "0.1.0".</summary>
        public static string Version => Native.ReadText(Native.ingot_version());

        public IReadOnlyList<Port> Inputs { get; }
        public IReadOnlyList<Port> Outputs { get; }
        /// <summary>"cuda", "cpu", "reference" or "none".</summary>
        public string Device { get; }

        /// <summary>Builds from an ONNX file.</summary>
        public static Engine Build(string path, Options options = null) =>
            Build(network => Native.ingot_network_parse_file(network, Native.Utf8(path, nameof(path))), options);

        /// <summary>Builds from the bytes of an ONNX file that has no external data.</summary>
        public static Engine Build(byte[] model, Options options = null) =>
            Build(network => Native.ingot_network_parse_memory(network, model, SizeOf(model), null), options);

        /// <summary>An engine file holds machine code: trust it as you would a program.</summary>
        public static Engine Load(string path, Options options = null) =>
            new Engine(options, (OptionsHandle settings, out EngineHandle engine) =>
                Native.ingot_engine_load(Native.Utf8(path, nameof(path)), settings, out engine));

        public static Engine Load(byte[] file, Options options = null) =>
            new Engine(options, (OptionsHandle settings, out EngineHandle engine) =>
                Native.ingot_engine_load_memory(file, SizeOf(file), settings, out engine));

        /// <summary>A failure leaves any file at the path as it was.</summary>
        public void Save(string path) =>
            Native.Check(Native.ingot_engine_save(handle, Native.Utf8(path, nameof(path))));

        /// <summary>JSON: inputs, outputs, operators, plans, kernels and memory.</summary>
        public string Describe()
        {
            Native.Check(Native.ingot_engine_describe(handle, out BufferHandle json));
            using (json) return Native.ReadText(Native.ingot_buffer_data(json));
        }

        public Context CreateContext()
        {
            Native.Check(Native.ingot_context_create(handle, out ContextHandle context));
            return new Context(context, Inputs, Outputs);
        }

        public void Dispose() => handle.Dispose();

        private static Engine Build(Func<NetworkHandle, Status> parse, Options options)
        {
            Native.Check(Native.ingot_network_create(out NetworkHandle network));
            using (network)
            {
                Native.Check(parse(network));
                return new Engine(options, (OptionsHandle settings, out EngineHandle engine) =>
                    Native.ingot_engine_build(network, settings, out engine));
            }
        }

        private static IntPtr SizeOf(byte[] bytes) =>
            (IntPtr)(bytes ?? throw new ArgumentNullException(nameof(bytes))).LongLength;

        private IReadOnlyList<Port> ReadPorts(Func<EngineHandle, IntPtr, IntPtr> portAt)
        {
            var ports = new List<Port>();
            IntPtr value;
            while ((value = portAt(handle, (IntPtr)ports.Count)) != IntPtr.Zero) ports.Add(new Port(value));
            return ports.AsReadOnly();
        }
    }
}
