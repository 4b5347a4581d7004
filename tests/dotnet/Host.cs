// A managed program that embeds Ingot. Its arguments are the name of one check, and the model that test_dotnet.py wrote.
using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Threading;
using System.Threading.Tasks;
using Ingot;

public static class Host
{
    private static string model;

    public static void Main(string[] arguments)
    {
        model = arguments[1];
        typeof(Host).GetMethod(arguments[0]).Invoke(null, null);
        Console.WriteLine("passed");
    }

    private static void Expect(bool condition, string what)
    {
        if (!condition) throw new Exception("expected " + what);
    }

    private static T Throws<T>(Action action, string words = "") where T : Exception
    {
        try { action(); }
        catch (T exception)
        {
            Expect(exception.Message.Contains(words), $"'{words}' in: {exception.Message}");
            return exception;
        }
        throw new Exception("expected " + typeof(T).Name);
    }

    private static Engine Build() => Engine.Build(model, new Options { Threads = 2 });

    private static void CheckRun(Context context, int rows)
    {
        float[] x = Enumerable.Range(0, 2 * rows).Select(i => (float)i).ToArray();
        Tensor[] outputs = context.Run(new Tensor(x, rows, 2));
        Expect(outputs[0].Shape.SequenceEqual(new long[] { rows, 2 }), "the input's shape");
        Expect(outputs[0].Values<float>().SequenceEqual(x.Select((v, i) => v * (2 + i % 2))), "the product");
        Expect(outputs[1].Values<bool>().SequenceEqual(x.Select(v => v > 2)), "the comparison");
    }

    public static void BuildsSavesAndLoads()
    {
        const string path = "двигатель 引擎 🔥.engine";
        var options = new Options { Precision = "fp32" };
        options.Shapes.Add(new Dictionary<string, long[]> { ["вход"] = new long[] { 37, 2 } });
        using (Engine built = Engine.Build(File.ReadAllBytes(model), options)) built.Save(path);
        foreach (Engine engine in new[] { Engine.Load(path), Engine.Load(File.ReadAllBytes(path)) })
        {
            Port input = engine.Inputs.Single();
            Expect(input.Name == "вход" && input.Shape.SequenceEqual(new[] { Port.Dynamic, 2 }), "the input");
            Expect(engine.Outputs[2].Type == DataType.Float16 && engine.Describe().Contains("37"), "the description");
            using (Context context = engine.CreateContext())
            {
                engine.Dispose();
                foreach (int rows in new[] { 0, 1, 100 }) CheckRun(context, rows);
                var inputs = new Dictionary<string, Tensor> { ["вход"] = new Tensor(new float[,] { { 1, -2 } }) };
                ushort[] halves = context.Run(inputs)["half"].Values<ushort>();
                Expect(halves.SequenceEqual(new ushort[] { 0x3c00, 0xc000 }), "the bits of 1 and -2");
            }
        }
    }

    public static void ReportsMistakes()
    {
        Expect(Throws<IngotException>(() => Engine.Load("нет.engine"), "нет.engine").Status == Status.File, "File");
        Throws<IngotException>(() => Engine.Build(model, new Options { Precision = "fp7" }), "fp7");
        Throws<IngotException>(() => Engine.Load(new byte[0]));
        Throws<ArgumentException>(() => Engine.Build(model + "\0.other"));
        Throws<ArgumentException>(() => new Tensor(new[] { "text" }), "String");
        Engine engine = Build();
        Context context = engine.CreateContext();
        Throws<IngotException>(() => context.Run(new Tensor(new int[1, 2])), "вход");
        Throws<IngotException>(() => context.Run(), "expected 1");
        Throws<ArgumentException>(() => context.Run(new Tensor(new float[2], 1000000, 2)), "the array has 8");
        Throws<ArgumentException>(() => context.Run(new Dictionary<string, Tensor>()), "вход");
        Throws<InvalidCastException>(() => context.Run(new Tensor(new float[1, 2]))[0].Values<int>());
        CheckRun(context, 3);
        context.Dispose();
        engine.Dispose();
        Throws<ObjectDisposedException>(() => CheckRun(context, 1));
        Throws<ObjectDisposedException>(() => engine.CreateContext());
    }

    public static void CallsBack()
    {
        var lines = new List<string>();
        Engine.Build(model, new Options { Log = (severity, line) => { GC.Collect(); lines.Add(line); } }).Dispose();
        Expect(lines.Any(line => line.StartsWith("using ")), "the device in the log");
        var throwing = new Options { Log = (severity, line) => { throw new FormatException("mine"); } };
        Throws<FormatException>(() => Engine.Build(model, throwing), "mine");
        var source = new CancellationTokenSource();
        var cancelling = new Options { Cancellation = source.Token, Progress = (stage, done, all) => source.Cancel() };
        Throws<OperationCanceledException>(() => Engine.Build(model, cancelling));
        CheckRun(Build().CreateContext(), 2);
    }

    public static void RunsOnManyThreads()
    {
        Engine engine = Build();
        Context shared = engine.CreateContext();
        Task.WaitAll(Enumerable.Range(1, 6).Select(thread => Task.Factory.StartNew(() =>
        {
            Context own = engine.CreateContext();
            for (int run = 0; run < 40; ++run)
            {
                CheckRun(run % 2 == 0 ? own : shared, 50 * thread + run);
                Throws<IngotException>(() => Engine.Load($"thread{thread}"), $"thread{thread}");
                if (run % 10 == 0) GC.Collect();
            }
        }, TaskCreationOptions.LongRunning)).ToArray());
    }

    // What a thread's stack held is gone once it ends, even for a collector that scans stacks conservatively.
    private static void OnOwnThread(ThreadStart work)
    {
        var thread = new Thread(work);
        thread.Start();
        thread.Join();
    }

    public static void FinalisesInAnyOrder()
    {
        var random = new Random(1);
        var alive = new List<object>();
        var watched = new List<WeakReference>();
        OnOwnThread(() =>
        {
            for (int i = 0; i < 6; ++i)
            {
                Engine engine = Build();
                alive.AddRange(new object[] { engine, engine.CreateContext(), engine.CreateContext() });
            }
            watched.AddRange(alive.Select(each => new WeakReference(each)));
        });
        while (alive.Count > 0)
        {
            OnOwnThread(() => alive.RemoveAt(random.Next(alive.Count)));
            GC.Collect();
            // The survivors run while the finalisers do.
            OnOwnThread(() => alive.OfType<Context>().ToList().ForEach(context => CheckRun(context, 5)));
            GC.WaitForPendingFinalizers();
        }
        GC.Collect();
        Expect(watched.Count(each => each.IsAlive) <= 2, "the collector to have taken them");
        // These are still there when the process ends.
        CheckRun(Build().CreateContext(), 5);
    }
}
