// A feature, or a field that only rules read, and how its values become columns.
using System;
using System.Collections.Generic;
using System.Linq;
using Newtonsoft.Json.Linq;
using static CbrValues;

sealed class CbrFeature
{
    public readonly string Name;
    public readonly int At;
    readonly JToken about;
    readonly string type;
    readonly int width;
    readonly List<string> labels;

    public CbrFeature(JToken about)
    {
        this.about = about;
        Name = (string)about["name"];
        At = (int)about["at"];
        type = (string)about["type"];
        width = (int)about["width"];
        labels = about["categories"]?.Select(Label).ToList();
    }

    /// <summary>Text that two values share just when the engine takes them for one.</summary>
    string Label(JToken value)
    {
        if (type == "grid" && IsMissing(value)) return null; // An empty square.
        if (type == "boolean") return Boolean(value);
        if ((bool?)about["case_sensitive"] == true) return Spelling(value);
        return type == "text" || type == "grid" ? Normalised(value) : Category(value);
    }

    public float[] Columns(JToken value)
    {
        switch (type)
        {
            case "numeric": return new[] { Number(value) };
            case "date": return new[] { (float)Days(value) };
            case "position": return Position(value);
            case "tags": case "bag": return Counts(value);
            case "grid": return Grid(value);
            default: return new float[] { labels.IndexOf(Label(value)) };
        }
    }

    static float[] Position(JToken value)
    {
        if (value is JObject given)
        {
            var named = new JObject();
            foreach (var axis in given.Properties().Where(axis => !IsMissing(axis.Value)))
                named[Normalised(axis.Name)] = axis.Value;
            if (named["x"] != null && (named["y"] ?? named["z"]) != null)
                value = new JArray(named["x"], named["y"] ?? 0, named["z"] ?? 0);
        }
        if (!(value is JArray axes) || axes.Count < 2 || axes.Count > 3)
            throw new ArgumentException("not a position such as [x, y] or [x, y, z]");
        return axes.Select(Number).Concat(new[] { 0f }).Take(3).ToArray();
    }

    static float Count(JToken given)
    {
        if (IsMissing(given)) return float.NaN;
        var count = given.Type == JTokenType.Boolean ? ((bool)given ? 1 : 0) : Number(given);
        if (count < 0 || count > 1e15f)
            throw new ArgumentException("with a count that is not from 0 to 1e15");
        return count;
    }

    /// <summary>Each name's count, by its label. NaN is a count that is not known.</summary>
    Dictionary<string, float> Tally(JToken value)
    {
        if (type == "bag" && value is JObject named)
            return named.Properties().GroupBy(each => Label(each.Name))
                .ToDictionary(same => same.Key, same => same.Sum(each => Count(each.Value)));
        if (!(value is JArray names)) throw new ArgumentException("not a list");
        if (names.Any(name => IsMissing(name) || name is JContainer))
            throw new ArgumentException("not a list of names");
        return names.GroupBy(Label)
            .ToDictionary(same => same.Key, same => type == "bag" ? same.Count() : 1f);
    }

    /// <summary>The first column counts the names that have no column of their own.</summary>
    float[] Counts(JToken value)
    {
        var columns = new float[width];
        foreach (var count in Tally(value))
        {
            var column = labels.IndexOf(count.Key) + 1;
            if (column > 0 || !float.IsNaN(count.Value)) columns[column] += count.Value;
        }
        return columns;
    }

    static bool IsText(JToken cell) => cell.Type == JTokenType.String;

    static JToken Split(JToken cell) =>
        IsText(cell) ? JArray.FromObject(Letters((string)cell)) : cell;

    static int Size(JToken cell) => cell is JArray row ? row.Count : -1;

    /// <summary>A grid's cells, row by row. With "letters", a text is a row.</summary>
    List<JToken> Flattened(JToken value, out List<int> shape)
    {
        shape = new List<int>();
        var cells = new List<JToken> { value };
        var maySplit = (bool)about["letters"];
        while (cells.Count > 0)
        {
            var areLetters = shape.Count > 1 && cells.All(x => IsText(x) && Size(Split(x)) == 1);
            if (maySplit && !areLetters)
            {
                maySplit = !IsText(cells[0]);
                cells = cells.Select(Split).ToList();
            }
            var size = Size(cells[0]);
            if (cells.Any(cell => Size(cell) != size)) throw new ArgumentException("a ragged grid");
            if (size < 0) break;
            shape.Add(size);
            cells = cells.SelectMany(row => row.Children()).ToList();
        }
        if (shape.Count == 0 || cells.Count == 0) throw new ArgumentException("not a grid");
        return cells;
    }

    /// <summary>The index of the grid's shape, and then its cells, with NaN where unseen.</summary>
    float[] Grid(JToken value)
    {
        var cells = Flattened(value, out var shape).Select(Label).ToList();
        var unseen = about["unseen"].Values<string>().ToList();
        var columns = Enumerable.Repeat(float.NaN, width).ToArray();
        columns[0] = about["shapes"].ToList().FindIndex(x => x.Values<int>().SequenceEqual(shape));
        for (var at = 0; columns[0] >= 0 && at < cells.Count; at++)
            if (!unseen.Contains(cells[at])) columns[at + 1] = labels.IndexOf(cells[at]);
        return columns;
    }
}
