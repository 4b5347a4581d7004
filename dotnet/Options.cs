using System;
using System.Collections.Generic;
using System.Runtime.ExceptionServices;
using System.Threading;

namespace Ingot
{
    public enum Severity { Warning = 1, Info, Verbose }

    /// <summary>How to build or load an engine. ingot.h says what each setting takes.</summary>
    public sealed class Options
    {
        /// <summary>"auto", "cuda", "cuda:N", "cpu", "reference" or "none".</summary>
        public string Device { get; set; } = "auto";
        /// <summary>"model" keeps the model's own types; others are "fp32", "tf32", "fp16" and "bf16".</summary>
        public string Precision { get; set; } = "model";
        /// <summary>For the CPU. 0 is one for each core.</summary>
        public int Threads { get; set; }
        /// <summary>In bytes of the device's memory. 0 is no limit.</summary>
        public long MemoryLimit { get; set; }
        /// <summary>Whether an engine file with no plan for this device is planned again, or refused.</summary>
        public bool Replan { get; set; } = true;
        /// <summary>Architectures to plan for, such as "sm_86". Such an engine can only be saved.</summary>
        public IList<string> Targets { get; } = new List<string>();
        /// <summary>For each plan, the shapes of the inputs that it is tuned for. Any valid shape runs.</summary>
        public IList<IDictionary<string, long[]>> Shapes { get; } = new List<IDictionary<string, long[]>>();

        /// <summary>Called on the thread that builds or loads. What it throws comes out of that call.</summary>
        public Action<Severity, string> Log { get; set; }
        /// <summary>The same, with the stage, the steps done and their total.</summary>
        public Action<string, long, long> Progress { get; set; }
        public CancellationToken Cancellation { get; set; }

        internal delegate Status MakeEngine(OptionsHandle options, out EngineHandle engine);

        /// <summary>The native options and their callbacks live only for this one call.</summary>
        internal EngineHandle Apply(MakeEngine make)
        {
            // An exception cannot cross native frames, so it waits here, and the work is cancelled.
            ExceptionDispatchInfo thrown = null;
            Action<Action> guard = callback =>
            {
                try { if (thrown == null) callback(); }
                catch (Exception exception) { thrown = ExceptionDispatchInfo.Capture(exception); }
            };
            Native.LogCallback log = (user, severity, message) =>
                guard(() => Log?.Invoke(severity, Native.ReadText(message)));
            Native.ProgressCallback progress = (user, stage, done, total) =>
            {
                guard(() => Progress?.Invoke(Native.ReadText(stage), done, total));
                guard(Cancellation.ThrowIfCancellationRequested);
                return thrown == null ? 0 : 1;
            };

            Cancellation.ThrowIfCancellationRequested();
            Native.Check(Native.ingot_options_create(out OptionsHandle options));
            using (options)
            {
                CopyTo(options);
                Native.Check(Native.ingot_options_set_log_callback(options, log, IntPtr.Zero));
                Native.Check(Native.ingot_options_set_progress_callback(options, progress, IntPtr.Zero));
                Status status = make(options, out EngineHandle engine);
                GC.KeepAlive(log);
                GC.KeepAlive(progress);
                if (thrown != null) engine.Dispose();
                thrown?.Throw();
                Native.Check(status);
                return engine;
            }
        }

        private void CopyTo(OptionsHandle options)
        {
            if (MemoryLimit < 0) throw new ArgumentOutOfRangeException(nameof(MemoryLimit));
            Native.Check(Native.ingot_options_set_device(options, Native.Utf8(Device, nameof(Device))));
            Native.Check(Native.ingot_options_set_precision(options, Native.Utf8(Precision, nameof(Precision))));
            Native.Check(Native.ingot_options_set_threads(options, Threads));
            Native.Check(Native.ingot_options_set_memory_limit(options, (IntPtr)MemoryLimit));
            Native.Check(Native.ingot_options_set_replan(options, Replan ? 1 : 0));
            foreach (string target in Targets)
            {
                Native.Check(Native.ingot_options_add_target(options, Native.Utf8(target, nameof(Targets))));
            }
            for (int plan = 0; plan < Shapes.Count; ++plan)
            {
                foreach (var input in Shapes[plan])
                {
                    byte[] name = Native.Utf8(input.Key, nameof(Shapes));
                    var rank = (IntPtr)input.Value.Length;
                    Native.Check(Native.ingot_options_set_shape(options, (IntPtr)plan, name, input.Value, rank));
                }
            }
        }
    }
}
