using System;
using System.Runtime.InteropServices;
using System.Text;

namespace Ingot
{
    /// <summary>The functions of ingot.h. Ingot is 64-bit only, so there is one calling convention.</summary>
    internal static class Native
    {
        private const string Library = "ingot";

        public delegate void LogCallback(IntPtr user, Severity severity, IntPtr message);
        public delegate int ProgressCallback(IntPtr user, IntPtr stage, long done, long total);

        [DllImport(Library)] public static extern IntPtr ingot_version();
        [DllImport(Library)] public static extern IntPtr ingot_last_error();
        [DllImport(Library)] public static extern IntPtr ingot_buffer_data(BufferHandle buffer);
        [DllImport(Library)] public static extern void ingot_buffer_destroy(IntPtr buffer);

        [DllImport(Library)] public static extern Status ingot_tensor_wrap(
            DataType type, long[] shape, IntPtr rank, IntPtr data, out TensorHandle tensor);
        [DllImport(Library)] public static extern void ingot_tensor_destroy(IntPtr tensor);
        [DllImport(Library)] public static extern DataType ingot_tensor_dtype(TensorHandle tensor);
        [DllImport(Library)] public static extern IntPtr ingot_tensor_rank(TensorHandle tensor);
        [DllImport(Library)] public static extern IntPtr ingot_tensor_shape(TensorHandle tensor);
        [DllImport(Library)] public static extern IntPtr ingot_tensor_data(TensorHandle tensor);
        [DllImport(Library)] public static extern IntPtr ingot_tensor_bytes(TensorHandle tensor);

        [DllImport(Library)] public static extern IntPtr ingot_value_name(IntPtr value);
        [DllImport(Library)] public static extern DataType ingot_value_dtype(IntPtr value);
        [DllImport(Library)] public static extern IntPtr ingot_value_rank(IntPtr value);
        [DllImport(Library)] public static extern IntPtr ingot_value_shape(IntPtr value);

        [DllImport(Library)] public static extern Status ingot_network_create(out NetworkHandle network);
        [DllImport(Library)] public static extern void ingot_network_destroy(IntPtr network);
        [DllImport(Library)] public static extern Status ingot_network_parse_file(NetworkHandle network, byte[] path);
        [DllImport(Library)] public static extern Status ingot_network_parse_memory(
            NetworkHandle network, byte[] data, IntPtr size, byte[] folder);

        [DllImport(Library)] public static extern Status ingot_options_create(out OptionsHandle options);
        [DllImport(Library)] public static extern void ingot_options_destroy(IntPtr options);
        [DllImport(Library)] public static extern Status ingot_options_set_device(OptionsHandle options, byte[] device);
        [DllImport(Library)] public static extern Status ingot_options_set_threads(OptionsHandle options, int threads);
        [DllImport(Library)] public static extern Status ingot_options_set_precision(
            OptionsHandle options, byte[] precision);
        [DllImport(Library)] public static extern Status ingot_options_add_target(OptionsHandle options, byte[] target);
        [DllImport(Library)] public static extern Status ingot_options_set_shape(
            OptionsHandle options, IntPtr plan, byte[] input, long[] shape, IntPtr rank);
        [DllImport(Library)] public static extern Status ingot_options_set_memory_limit(
            OptionsHandle options, IntPtr bytes);
        [DllImport(Library)] public static extern Status ingot_options_set_replan(OptionsHandle options, int allowed);
        [DllImport(Library)] public static extern Status ingot_options_set_log_callback(
            OptionsHandle options, LogCallback callback, IntPtr user);
        [DllImport(Library)] public static extern Status ingot_options_set_progress_callback(
            OptionsHandle options, ProgressCallback callback, IntPtr user);

        [DllImport(Library)] public static extern Status ingot_engine_build(
            NetworkHandle network, OptionsHandle options, out EngineHandle engine);
        [DllImport(Library)] public static extern Status ingot_engine_load(
            byte[] path, OptionsHandle options, out EngineHandle engine);
        [DllImport(Library)] public static extern Status ingot_engine_load_memory(
            byte[] data, IntPtr size, OptionsHandle options, out EngineHandle engine);
        [DllImport(Library)] public static extern void ingot_engine_destroy(IntPtr engine);
        [DllImport(Library)] public static extern Status ingot_engine_save(EngineHandle engine, byte[] path);
        [DllImport(Library)] public static extern IntPtr ingot_engine_input(EngineHandle engine, IntPtr index);
        [DllImport(Library)] public static extern IntPtr ingot_engine_output(EngineHandle engine, IntPtr index);
        [DllImport(Library)] public static extern IntPtr ingot_engine_device(EngineHandle engine);
        [DllImport(Library)] public static extern Status ingot_engine_describe(
            EngineHandle engine, out BufferHandle json);

        [DllImport(Library)] public static extern Status ingot_context_create(
            EngineHandle engine, out ContextHandle context);
        [DllImport(Library)] public static extern void ingot_context_destroy(IntPtr context);
        [DllImport(Library)] public static extern Status ingot_context_run(
            ContextHandle context, IntPtr[] inputs, IntPtr inputCount, [Out] IntPtr[] outputs, IntPtr outputCount);

        /// <summary>Throws if a call failed. It must follow that call on the same thread.</summary>
        public static void Check(Status status)
        {
            if (status != Status.Ok) throw new IngotException(status, ReadText(ingot_last_error()));
        }

        /// <summary>The marshaller's own strings are in the system's code page, which may lack a letter.</summary>
        public static byte[] Utf8(string text, string parameter)
        {
            if (text == null) throw new ArgumentNullException(parameter);
            if (text.IndexOf('\0') >= 0) throw new ArgumentException("It holds a zero character.", parameter);
            return new UTF8Encoding(false, true).GetBytes(text + '\0');
        }

        public static unsafe string ReadText(IntPtr text)
        {
            var bytes = (byte*)text;
            int length = 0;
            while (bytes[length] != 0) ++length;
            return Encoding.UTF8.GetString(bytes, length);
        }

        public static long[] ReadShape(IntPtr sizes, IntPtr rank)
        {
            var shape = new long[(int)rank];
            if (shape.Length > 0) Marshal.Copy(sizes, shape, 0, shape.Length);
            return shape;
        }
    }
}
